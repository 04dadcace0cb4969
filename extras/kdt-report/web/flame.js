// The flame graphs. content/functions.c writes their data.
/* global make, button, onRowChosen, whenOpen */
"use strict";

/**
 * @typedef {"group" | "marker" | "blocked" | "app" | "system" | "unknown"} CallKind
 *
 * @typedef {object} TreeData
 * @property {number[]} totals new and old
 * @property {number} least the share under which calls were left in their callers; 0 for none
 * @property {number[]} nodes four numbers each: parent, name, new weight, old weight
 *
 * @typedef {object} FlameData
 * @property {string} unit
 * @property {boolean} differential
 * @property {[string, string | null, CallKind][]} names name, source and kind
 * @property {TreeData[]} trees every frame; then, if that differs, without the system's
 *
 * @typedef {object} Call
 * @property {string} name
 * @property {string | null} source
 * @property {CallKind} kind
 * @property {number[]} weights new and old
 * @property {number} depth
 * @property {Call | null} parent
 * @property {Call[]} children
 * @property {number} change how strongly a comparison colours it
 */

const ROW_PX = 19;
const MIN_ROWS = 12.5, MAX_ROWS = 32.5; // half a row shows that there are more
const MIN_NAMED_PX = 24;
const MIN_DRAWN = 0.0008, MIN_LEGIBLE = 0.02; // shares of the view's width
const MAX_THIN_MATCHES = 500;
const KIND_NAMES = {
	app: "the app's code", system: "the system's", unknown: "other code", blocked: "blocked",
};

/** @param {Call} call */
const growth = call => call.weights[0] - call.weights[1];

/** @param {number} value */
const rounded = value => +value.toFixed(Math.abs(value) < 10 ? 2 : 1);

/**
 * Growth is charged to the app's innermost frame. Its callers and the system's code beneath it
 * get a paler colour.
 * @param {Call[]} calls parents first
 */
function chargeGrowth(calls) {
	/** @type {Map<Call | null, number>} */
	const inCallees = new Map();
	for (const call of [...calls].reverse()) {
		const passes = call.kind === "system" || call.kind === "blocked";
		const below = inCallees.get(call) || 0, all = growth(call), own = passes ? 0 : all - below;
		inCallees.set(call.parent, (inCallees.get(call.parent) || 0) + (passes ? below : all));
		call.change = Math.max(Math.abs(all) / 3,
			all * own > 0 ? Math.min(Math.abs(own), Math.abs(all)) : 0);
	}
}

/**
 * @param {FlameData} data
 * @param {TreeData} tree
 * @returns {Call[]} the root first, and each parent before its children
 */
function readCalls(data, tree) {
	/** @type {Call[]} */
	const calls = [{
		name: "all", source: null, kind: "group", weights: tree.totals,
		depth: 0, parent: null, children: [], change: 0,
	}];
	for (let i = 0; i < tree.nodes.length; i += 4) {
		const parent = calls[tree.nodes[i]], [name, source, kind] = data.names[tree.nodes[i + 1]];
		const weights = tree.nodes.slice(i + 2, i + 4), depth = parent.depth + 1;
		calls.push({name, source, kind, weights, depth, parent, children: [], change: 0});
		parent.children.push(calls[calls.length - 1]);
	}
	// The root's children are phases, and keep their order.
	for (const call of calls.slice(1))
		call.children.sort((a, b) => a.name < b.name ? -1 : +(a.name > b.name));
	chargeGrowth(calls);
	return calls;
}

/**
 * @param {Call} call
 * @returns {Call[]} from the root down to it
 */
function pathTo(call) {
	const path = [call];
	for (let above = call.parent; above; above = above.parent)
		path.push(above);
	return path.reverse();
}

/**
 * The call that stands for `call` in the other tree: the same path, with or without the system's
 * frames. Of several, the heaviest.
 * @param {Call} call
 * @param {Call} root
 */
function counterpart(call, root) {
	let found = root;
	for (const step of pathTo(call).slice(1).filter(one => one.kind !== "system")) {
		const reached = [...found.children];
		for (const one of reached)
			if (one.kind === "system")
				reached.push(...one.children);
		found = reached.filter(one => one.name === step.name && one.source === step.source)
			.sort((a, b) => b.weights[0] - a.weights[0])[0] || found;
	}
	return found;
}

/**
 * From 0 to 1. The system's frames have their image's, so that a library shows as one.
 * @param {Call} call
 */
function shade(call) {
	let hash = 0;
	for (const letter of call.kind === "system" ? call.source || call.name.split("+")[0] : call.name)
		hash = (hash * 31 + letter.charCodeAt(0)) % 997;
	return hash % 48 / 48;
}

class Flame {
	/**
	 * @param {Element} box
	 * @param {FlameData} data
	 */
	constructor(box, data) {
		this.data = data;
		this.trees = data.trees.map(tree => readCalls(data, tree));
		// What grew is the app's function, which lies deep beneath the system's.
		this.tree = data.differential ? this.trees.length - 1 : 0;
		this.side = 0;
		this.widthPx = 0;
		this.zoomed = this.selected = this.root;
		/** @type {Set<Call>} */
		this.matches = new Set();
		/** @type {Map<Call, {cell: HTMLElement, left: number}>} */
		this.drawn = new Map();

		const tools = make("div", box, "tools");
		this.parts = make("select", tools);
		this.search = make("input", tools);
		this.next = button(tools, "Next match", () => this.step(1));
		this.reset = button(tools, "Reset zoom", () => this.zoom(this.root));
		this.addSwitches(tools);
		const above = make("div", box, "above");
		this.found = make("p", above, "found");
		this.window = make("div", box, "window");
		this.graph = make("div", this.window, "graph");
		this.status = make("p", box, "status");
		this.addLegend(make("p", above, "keys"), make("p", box, "legend"));
		box.classList.toggle("differential", data.differential);
		this.listen(box);
		this.draw();
		// Set once, so that no zoom moves what follows on the page.
		const legible = this.calls.reduce((depth, call) =>
			this.share(call) > MIN_LEGIBLE ? Math.max(depth, call.depth) : depth, 0);
		const deepest = Math.max(...this.trees.map(calls => calls[calls.length - 1].depth));
		const rows = Math.min(Math.max(legible + 3.5, MIN_ROWS), deepest + 1, MAX_ROWS);
		this.window.style.height = `${ROW_PX * rows}px`;
	}

	get calls() {
		return this.trees[this.tree];
	}

	get root() {
		return this.calls[0];
	}

	/** @param {Call} call */
	share(call) {
		return call.weights[this.side] / this.zoomed.weights[this.side];
	}

	/** @param {Element} tools */
	addSwitches(tools) {
		if (this.trees.length > 1) {
			const fold = button(tools, "Fold the system's frames", () => {
				this.tree = 1 - this.tree;
				fold.setAttribute("aria-pressed", String(this.tree === 1));
				this.selected = counterpart(this.selected, this.root);
				this.zoomed = counterpart(this.zoomed, this.root);
				this.window.scrollTop = 0;
				this.find();
				if (this.data.differential && this.selected === this.root && this.matches.size === 0)
					this.reveal(this.calls.reduce((most, call) => call.change > most.change ? call : most));
			});
			fold.setAttribute("aria-pressed", String(this.tree === 1));
		}
		if (this.data.differential) {
			const swap = button(tools, "Old widths", () => {
				this.side = 1 - this.side;
				swap.setAttribute("aria-pressed", String(this.side === 1));
				this.zoom(this.zoomed.weights[this.side] ? this.zoomed : this.root);
			});
			swap.setAttribute("aria-pressed", "false");
		}
	}

	/**
	 * @param {Element} colours
	 * @param {Element} legend
	 */
	addLegend(colours, legend) {
		const kinds = new Set(this.trees[0].map(call => String(call.kind)));
		const keys = this.data.differential ?
			[["grew", "grew"], ["shrank", "shrank; pale where a callee did"]] :
			Object.entries(KIND_NAMES).filter(([kind]) => kinds.has(kind));
		for (const [kind, text] of keys)
			make("span", colours, `key ${kind}`, text);
		const least = Math.max(...this.data.trees.map(tree => tree.least));
		make("span", legend, "", [
			this.data.differential && kinds.has("system") && "The system's frames are in italics.",
			`Callers are above; width is ${this.data.unit}, and not order.`,
			least && `Calls under ${+(100 * least).toPrecision(2)}% count in their callers.`,
			"Click or Enter zooms, arrows move, / searches, n finds the next, Escape goes back.",
		].filter(Boolean).join(" "));
	}

	/** @param {Element} box */
	listen(box) {
		for (const call of [this.root, ...this.root.children])
			make("option", this.parts, "", call.name);
		this.parts.setAttribute("aria-label", "Part");
		this.parts.onchange = () => {
			this.window.scrollTop = 0;
			this.zoom(this.root.children[this.parts.selectedIndex - 1] || this.root);
		};
		Object.assign(this.search, {type: "search", placeholder: "Function, phase or thread"});
		this.search.setAttribute("aria-label", "Search");
		this.search.oninput = () => this.find();
		this.search.onkeydown = event => {
			if (event.key === "Enter") {
				this.step(1);
				this.status.scrollIntoView({block: "nearest"});
			} else if (event.key === "Escape" && !this.search.value) {
				this.zoom(this.root);
			}
		};
		this.window.tabIndex = 0;
		this.window.setAttribute("role", "application");
		this.window.setAttribute("aria-label", "Flame graph");
		this.window.onkeydown = event => this.press(event);
		this.window.onmouseleave = () => this.tell(this.selected);
		this.status.setAttribute("aria-live", "polite");
		window.addEventListener("resize", () => this.window.clientWidth !== this.widthPx && this.draw());
		onRowChosen(box, name => {
			this.search.value = name;
			this.zoomed = this.selected = this.root;
			this.find(call => call.name === name);
			this.step(1);
			box.scrollIntoView({block: "nearest"});
		});
	}

	/** @param {Call} call */
	describe(call) {
		const [now, old] = call.weights, unit = this.data.unit;
		const name = call.source ? `${call.name} (${call.source})` : call.name;
		if (this.data.differential)
			return `${name}: ${now > old ? "+" : ""}${rounded(now - old)} ${unit}, ` +
				`from ${rounded(old)} to ${rounded(now)}`;
		return `${name}: ${rounded(now)} ${unit}, ${rounded(100 * now / this.root.weights[0])}% of all`;
	}

	/** @param {Call} call */
	tell(call) {
		this.status.textContent = this.describe(call);
	}

	/**
	 * @param {Call} call
	 * @param {number} left
	 * @param {number} width
	 * @param {number} peak the change that has the full colour
	 */
	put(call, left, width, peak) {
		const cell = make("b", this.graph, call.kind, width * this.widthPx > MIN_NAMED_PX ? call.name : "");
		cell.classList.toggle("match", this.matches.has(call));
		cell.classList.toggle("shrank", growth(call) < 0);
		cell.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${ROW_PX * call.depth}px;` +
			`--shade:${shade(call)};--change:${65 * call.change / peak}%`;
		cell.title = this.describe(call);
		// Not on entering, which a scroll under a resting pointer does too.
		cell.onmousemove = () => this.tell(call);
		cell.onclick = () => this.zoom(call);
		this.drawn.set(call, {cell, left});
	}

	draw() {
		const peak = this.calls.reduce((max, call) => Math.max(max, call.change), this.root.weights[0] / 20);
		const path = pathTo(this.zoomed), scrolled = this.window.scrollTop;
		/** @type {[Call, number][]} */
		const unvisited = this.zoomed.weights[this.side] ? [[this.zoomed, 0]] : [];
		let depth = this.zoomed.depth, thin = 0;
		this.widthPx = this.window.clientWidth;
		this.graph.textContent = "";
		this.drawn.clear();
		for (const call of path.slice(0, -1))
			this.put(call, 0, 1, peak);
		for (const [call, start] of unvisited) {
			const width = this.share(call);
			let left = start;
			if (width > MIN_DRAWN || (width && this.matches.has(call) && thin++ < MAX_THIN_MATCHES)) {
				this.put(call, left, width, peak);
				depth = Math.max(depth, call.depth);
			}
			for (const child of call.children) {
				unvisited.push([child, left]);
				left += this.share(child);
			}
		}
		// Tall enough to stay scrolled as it was, so that a clicked frame stays under the pointer.
		const kept = scrolled && scrolled + this.window.clientHeight;
		this.graph.style.height = `${Math.max(ROW_PX * (depth + 1), kept)}px`;
		this.graph.classList.toggle("searched", this.matches.size > 0);
		this.parts.selectedIndex = this.root.children.indexOf(path[1]) + 1;
		this.reset.disabled = this.zoomed === this.root;
		this.next.disabled = this.matches.size === 0;
		this.found.textContent = this.search.value.trim() && this.tally();
		this.select(this.drawn.has(this.selected) ? this.selected : this.zoomed);
	}

	/**
	 * The weight at or below `top` that has a match in its stack, each sample once.
	 * @param {Call} top
	 */
	matched(top) {
		if (pathTo(top).some(call => this.matches.has(call)))
			return top.weights[this.side];
		const unvisited = [top];
		let sum = 0;
		for (const call of unvisited)
			if (this.matches.has(call))
				sum += call.weights[this.side];
			else
				call.children.forEach(child => unvisited.push(child));
		return sum;
	}

	tally() {
		const inside = this.matched(this.zoomed), outside = rounded(this.matched(this.root) - inside);
		const pruned = this.data.trees[this.tree].least > 0, unit = this.data.unit;
		if (this.matches.size === 0)
			return pruned || this.tree ? "No match among the calls that are drawn" : "No match";
		if (inside === 0)
			return `No match in this view; ${outside} ${unit} outside it`;
		return `${pruned ? "At least " : ""}${rounded(inside)} ${unit} match, ` +
			`${rounded(100 * inside / this.zoomed.weights[this.side])}% of the view` +
			(outside > 0 ? `; ${outside} more outside it` : "");
	}

	/** @returns {Call[]} the matches that have a width, the heaviest first */
	ranked() {
		return [...this.matches].filter(call => call.weights[this.side])
			.sort((a, b) => b.weights[this.side] - a.weights[this.side]);
	}

	/** @param {(call: Call) => boolean} [test] in place of the search's text */
	find(test) {
		const word = this.search.value.trim().toLowerCase();
		this.matches = new Set(this.calls.slice(1).filter(test || (call =>
			word && `${call.name} ${call.source || ""}`.toLowerCase().includes(word))));
		this.draw();
		this.reveal(this.ranked().find(call => this.drawn.has(call)) || this.selected);
	}

	/**
	 * Selects the next match, and zooms as far as it takes to read it.
	 * @param {number} direction
	 */
	step(direction) {
		const ranked = this.ranked(), at = ranked.indexOf(this.selected);
		const call = ranked[at < 0 ? 0 : (at + direction + ranked.length) % ranked.length];
		if (!call)
			return;
		if (!this.drawn.has(call) || this.share(call) < MIN_LEGIBLE)
			this.zoom(pathTo(call).find(above =>
				call.weights[this.side] >= MIN_LEGIBLE * above.weights[this.side]) || call);
		this.window.focus({preventScroll: true});
		this.select(call);
		this.reveal(call);
	}

	/** @param {Call} call */
	select(call) {
		for (const [one, {cell}] of this.drawn)
			cell.classList.toggle("selected", one === call);
		this.selected = call;
		this.tell(call);
	}

	/**
	 * Scrolls the graph, and never the page.
	 * @param {Call} call
	 */
	reveal(call) {
		const top = ROW_PX * call.depth - this.window.scrollTop, height = this.window.clientHeight;
		if (top < 0 || top + ROW_PX > height)
			this.window.scrollTop += top - height / 2;
	}

	/** @param {Call} call */
	zoom(call) {
		this.zoomed = this.selected = call;
		this.draw();
		this.reveal(call);
	}

	/**
	 * @param {string} key an arrow
	 * @returns {Call | null | undefined}
	 */
	neighbour(key) {
		const from = this.selected;
		if (key === "ArrowUp")
			return from.parent;
		if (key === "ArrowDown")
			return from.children.filter(call => this.drawn.has(call))
				.sort((a, b) => this.share(b) - this.share(a))[0];
		const row = [...this.drawn].filter(([call]) => call.depth === from.depth)
			.sort((a, b) => a[1].left - b[1].left).map(([call]) => call);
		return row[row.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const key = event.key;
		if (event.ctrlKey || event.metaKey || event.altKey)
			return;
		if (key.startsWith("Arrow")) {
			this.select(this.neighbour(key) || this.selected);
			this.reveal(this.selected);
		} else if (key === "Enter" || key === " ") {
			this.zoom(this.selected);
		} else if (key === "n" || key === "N") {
			this.step(key === "n" ? 1 : -1);
		} else if (key === "/") {
			this.search.focus();
			this.search.select();
		} else if (key === "Escape") {
			if (this.zoomed === this.root)
				this.search.value = "";
			this.zoomed = this.root;
			this.find();
		} else {
			return;
		}
		event.preventDefault();
	}
}

whenOpen(".flame", (box, data) => new Flame(box, data));
