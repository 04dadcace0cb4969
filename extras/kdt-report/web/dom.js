// What the page's scripts share. Text reaches the page by textContent alone, never as markup.
/* exported make, button, onRowChosen, whenOpen */
"use strict";

/**
 * Adds an element to the end of `parent`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Element} parent
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, parent, className = "", text = "") {
	const element = parent.appendChild(document.createElement(tag));
	element.className = className;
	element.textContent = text;
	return element;
}

/**
 * @param {Element} parent
 * @param {string} text
 * @param {() => void} action
 * @param {string} [label] what it does, where the text is only a sign
 */
function button(parent, text, action, label) {
	const element = make("button", parent, "", text);
	element.onclick = action;
	if (label) {
		element.title = label;
		element.setAttribute("aria-label", label);
	}
	return element;
}

/**
 * Makes a button of the first cell of each row that points into the figure of its section.
 * @param {Element} figure
 * @param {(target: string) => void} action
 */
function onRowChosen(figure, action) {
	for (const row of (figure.parentElement || figure).querySelectorAll("tr[data-target]")) {
		const cell = row.children[0], text = cell.textContent || "";
		cell.textContent = "";
		button(cell, text, () => action(row.getAttribute("data-target") || ""));
	}
}

/**
 * Draws each figure of a kind from the JSON in it, when its section is first open.
 * @param {string} selector
 * @param {(box: Element, data: any) => void} draw
 */
function whenOpen(selector, draw) {
	for (const box of document.querySelectorAll(selector)) {
		const attempt = () => {
			const source = box.querySelector("template");
			if (!source || box.closest("details:not([open])"))
				return;
			box.textContent = "";
			draw(box, JSON.parse(source.content.textContent || ""));
		};
		document.addEventListener("toggle", attempt, true);
		attempt();
	}
}
