// The charts of a watch, on one time axis with one cursor. content/charts.c writes their data.
/* global make, button, onRowChosen, whenOpen */
"use strict";

/**
 * @typedef {[number, number, string]} Stretch from and to in seconds, and its words
 *
 * @typedef {object} SeriesData
 * @property {string} name
 * @property {string | null} about its scope and subject
 * @property {string} unit
 * @property {"rate" | "gauge" | "state"} shape
 * @property {boolean} main it is shown unfolded
 * @property {boolean} stutter a value over 0 is a stutter
 * @property {Record<string, string>} words for the values of a state
 * @property {(number | number[] | string)[]} points three each: the ms since the end of the one
 *   before, its length in ms, and a value, or [lowest, highest], or words in its place
 *
 * @typedef {object} WatchData
 * @property {number} from
 * @property {number} to
 * @property {Stretch[]} scenes
 * @property {Stretch[]} hangs
 * @property {Stretch[]} janks
 * @property {Stretch[]} exits
 * @property {Stretch[]} front an app, by name, was in front
 * @property {Stretch[]} running it ran, and was not seen in front
 * @property {SeriesData[]} series
 *
 * @typedef {{from: number, to: number, low: number, high: number, words: string}} Reading
 * @typedef {{draw: () => void, read: (time: number) => string, value: Element}} Track
 */

const SVG_WIDTH = 1000, SVG_HEIGHT = 100;
const MIN_SECONDS = 0.5; // in view
const MIN_DRAG_PX = 6, SNAP_PX = 3, TICK_PX = 64;
const SCENE_SHADES = [0.4, 0, 0.8, 0.2, 0.6, 1];
const DOUBTFUL = "after skipped slots";
const SUFFIXES = new Map([["percent", "%"], ["1/s", "/s"], ["count", ""], ["", ""]]);
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/**
 * As phrase_scaled has it.
 * @param {number} value
 * @param {SeriesData} series
 */
function valueText(value, {unit, words}) {
	if (unit === "bytes" || unit === "bytes/s") {
		const power = clamp(Math.floor(Math.log10(Math.abs(value) / 0.9995) / 3), 0, 6);
		return `${+(value / 1000 ** power).toPrecision(3)} ${" kMGTPE"[power].trim()}B${unit.slice(5)}`;
	}
	const number = Math.abs(value) < 10 ? +value.toPrecision(3) : +value.toFixed(1);
	return words[value] || number + (SUFFIXES.has(unit) ? String(SUFFIXES.get(unit)) : ` ${unit}`);
}

/**
 * Seconds, or in a long watch h:mm:ss.
 * @param {number} seconds
 * @param {number} places
 * @param {boolean} long
 */
function timeText(seconds, places, long) {
	const time = +seconds.toFixed(places);
	if (!long || time < 0)
		return `${time.toFixed(places)} s`;
	const minutes = String(Math.floor(time / 60) % 60).padStart(2, "0");
	const rest = (time % 60).toFixed(places).padStart(places ? places + 3 : 2, "0");
	return `${Math.floor(time / 3600)}:${minutes}:${rest}`;
}

/**
 * The least round number that is as far from 0.
 * @param {number} value
 */
function roundOutward(value) {
	const power = 10 ** Math.floor(Math.log10(Math.abs(value)));
	const factor = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find(one => one * power >= Math.abs(value)) || 10;
	return value && Math.sign(value) * factor * power;
}

/**
 * @param {SeriesData} series
 * @returns {Reading[]}
 */
function readPoints({points}) {
	const readings = [];
	for (let i = 0, end = 0; i < points.length; i += 3) {
		const from = end + Number(points[i]), value = points[i + 2];
		const [low, high] = typeof value === "string" ? [NaN, NaN] : [value, value].flat();
		end = from + Number(points[i + 1]);
		readings.push({from: from / 1000, to: end / 1000, low, high, words: typeof value === "string" ? value : ""});
	}
	return readings;
}

/**
 * Joins the readings that end in the same column, so that a long watch is quick to draw.
 * @param {Reading[]} readings
 * @param {number} seconds in a column
 */
function thinned(readings, seconds) {
	/** @type {Reading[]} */
	const kept = [];
	for (const one of readings) {
		const last = kept[kept.length - 1];
		if (last && last.words === one.words && Math.floor(last.to / seconds) === Math.floor(one.to / seconds))
			Object.assign(last, {to: one.to, low: Math.min(last.low, one.low), high: Math.max(last.high, one.high)});
		else
			kept.push({...one});
	}
	return kept;
}

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
function makeSvg(parent, tag, attributes) {
	const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
	return element;
}

class Watch {
	/**
	 * @param {Element} box
	 * @param {WatchData} data
	 */
	constructor(box, data) {
		this.data = data;
		this.from = data.from;
		this.to = data.to;
		this.time = NaN;
		this.long = data.to > 600;
		/** @type {Track[]} */
		this.tracks = [];
		/** @type {Map<number, {start: number, now: number}>} the pointers that are down, by x */
		this.pointers = new Map();
		/** @type {Stretch[]} */
		this.stutters = data.series.filter(series => series.stutter).flatMap(readPoints)
			.filter(one => one.high > 0).map(one => [one.from, one.to, "stutter"]);

		this.area = make("div", box, "tracks");
		const head = make("div", this.area, "head"), tools = make("div", head, "tools");
		button(tools, "‹", () => this.jump(-1), "The hang or stutter before");
		button(tools, "›", () => this.jump(1), "The next hang or stutter");
		button(tools, "+", () => this.scale(0.5), "Zoom in");
		button(tools, "−", () => this.scale(2), "Zoom out");
		this.reset = button(tools, "Reset zoom", () => this.zoom(data.from, data.to));
		this.status = make("p", tools, "status");
		this.addScenes(head);
		this.addMarks(head);
		this.axis = this.addTrack(head, "axis", "", () => "", lane => this.drawTicks(lane));
		for (const series of data.series.filter(one => one.main))
			this.addChart(this.area, series);
		new Set([...data.front, ...data.running].map(stretch => stretch[2])).forEach(name => this.addApp(name));
		this.addLesser(data.series.filter(one => !one.main));
		this.addLegend(make("p", box, "legend"));
		this.listen(box);
		this.zoom(data.from, data.to);
	}

	/**
	 * @param {number} time
	 * @returns {number} from 0 to 1 across the view
	 */
	place(time) {
		return (time - this.from) / (this.to - this.from);
	}

	/** @param {number} x in the window */
	timeAt(x) {
		const {left, width} = this.axis.getBoundingClientRect();
		return this.from + clamp((x - left) / width, 0, 1) * (this.to - this.from);
	}

	/**
	 * The stretch at that time; else one that is too thin to hit, within `reach` pixels.
	 * @param {Stretch[]} stretches
	 * @param {number} time
	 */
	at(stretches, time, reach = 0) {
		const slack = reach * (this.to - this.from) / this.axis.clientWidth;
		return stretches.find(([from, to]) => from <= time && (time < to || time === to && to === this.data.to)) ||
			stretches.find(([from, to]) => to - from < slack && from - slack <= time && time <= to + slack);
	}

	/**
	 * A row: its name, its value at the cursor, and a lane for `paint` to fill.
	 * @param {Element} parent
	 * @param {string} kind
	 * @param {string} name
	 * @param {Track["read"]} read
	 * @param {(lane: HTMLElement) => void} paint
	 * @param {string | null} [about]
	 */
	addTrack(parent, kind, name, read, paint, about) {
		const row = make("div", parent, `track ${kind}`), label = make("div", row, "label");
		const lane = make("div", row, "lane");
		make("span", label, "what", name);
		const value = make("output", label);
		value.setAttribute("aria-live", "off");
		if (about)
			make("small", label, "", about).title = about;
		this.tracks.push({read, value, draw: () => {
			lane.textContent = "";
			if (!lane.closest(".more:not([open])"))
				paint(lane);
		}});
		return lane;
	}

	/**
	 * @param {Element} lane
	 * @param {Record<string, string>} paths by class, in the order of painting
	 */
	drawPaths(lane, paths) {
		const svg = makeSvg(lane, "svg",
			{viewBox: `0 0 ${SVG_WIDTH} ${SVG_HEIGHT}`, preserveAspectRatio: "none"});
		for (const [kind, d] of Object.entries(paths))
			if (d)
				makeSvg(svg, "path", {class: kind, d});
	}

	/** @param {number} time */
	x(time) {
		return +(SVG_WIDTH * clamp(this.place(time), 0, 1)).toFixed(2);
	}

	/**
	 * A path with a box of full height for each stretch in view.
	 * @param {Stretch[]} stretches
	 */
	boxes(stretches) {
		return stretches.filter(([from, to]) => to >= this.from && from <= this.to)
			.map(([from, to]) => `M${this.x(from)} 0H${this.x(to)}V${SVG_HEIGHT}H${this.x(from)}Z`).join("");
	}

	/** @param {Element} head */
	addScenes(head) {
		const scenes = this.data.scenes, names = [...new Set(scenes.map(scene => scene[2]))];
		if (scenes.length === 0)
			return;
		this.addTrack(head, "scenes", "scene", time => (this.at(scenes, time) || [])[2] || "none", lane => {
			for (const [from, to, name] of scenes) {
				const left = this.x(from), width = this.x(to) - left;
				if (width < 0.1)
					continue;
				const cell = make("i", lane, "", width > 15 ? name : "");
				cell.title = name;
				cell.style.cssText = `left:${left / 10}%;width:${width / 10}%;` +
					`--shade:${SCENE_SHADES[names.indexOf(name) % SCENE_SHADES.length]}`;
			}
		});
	}

	/** @param {Element} head */
	addMarks(head) {
		const {hangs, janks, exits} = this.data;
		if (hangs.length + janks.length + exits.length + this.stutters.length)
			this.addTrack(head, "marks", "hangs and stutters", () => "", lane => this.drawPaths(lane, {
				stutter: this.boxes(this.stutters), jank: this.boxes(janks),
				hang: this.boxes(hangs), exit: this.boxes(exits),
			}));
	}

	/** @param {string} name */
	addApp(name) {
		const [front, back] = [this.data.front, this.data.running].map(all => all.filter(one => one[2] === name));
		this.addTrack(this.area, "life", name,
			time => this.at(front, time) ? "in front" : this.at(back, time) ? "running" : "not seen",
			lane => this.drawPaths(lane, {back: this.boxes(back), front: this.boxes(front)}));
	}

	/** @param {SeriesData[]} lesser */
	addLesser(lesser) {
		if (lesser.length === 0)
			return;
		const more = make("details", this.area, "more");
		make("summary", more, "", `${lesser.length} more ${lesser.length > 1 ? "gauges" : "gauge"}`);
		more.ontoggle = () => this.zoom(this.from, this.to);
		more.open = lesser.length === this.data.series.length;
		lesser.forEach(series => this.addChart(more, series));
	}

	/** @param {Element} legend */
	addLegend(legend) {
		const {hangs, janks, exits, series} = this.data;
		const keys = {
			hang: hangs.length && "hang", jank: janks.length && "late frame",
			stutter: this.stutters.length && "a second with stutter", exit: exits.length && "exit",
			idle: series.some(({points}) => points.some(one => typeof one === "string" && one !== DOUBTFUL)) &&
				"a still screen, or the app away",
		};
		for (const [kind, text] of Object.entries(keys))
			if (text)
				make("span", legend, `key ${kind}`, text);
		make("span", legend, "help", "A gap was not measured. Point, touch or use the arrows to read; " +
			"drag, or hold two fingers, to zoom. n and p go from hang to hang, + and - zoom, Escape goes back.");
	}

	/** @param {HTMLElement} lane */
	drawTicks(lane) {
		const least = (this.to - this.from) * TICK_PX / Math.max(lane.clientWidth, 3 * TICK_PX);
		const step = TICK_SECONDS.find(one => one >= least) || 3600 * Math.ceil(least / 3600);
		for (let i = 0, first = Math.ceil(this.from / step); i < 50 && (first + i) * step <= this.to; i++) {
			const time = (first + i) * step;
			make("i", lane, "", timeText(time, step < 1 ? 1 : 0, this.long)).style.left = `${100 * this.place(time)}%`;
		}
	}

	/**
	 * @param {Element} parent
	 * @param {SeriesData} series
	 */
	addChart(parent, series) {
		const readings = readPoints(series);
		this.addTrack(parent, "chart", series.name, time => this.readValue(series, readings, time),
			lane => this.drawChart(lane, series, readings), series.about);
	}

	/**
	 * A rate is of its window. Between two readings, a state is the earlier, and a gauge the nearer.
	 * @param {SeriesData} series
	 * @param {Reading[]} readings
	 * @param {number} time
	 */
	readValue(series, readings, time) {
		const at = readings.findIndex(one => one.from <= time && time <= one.to);
		const before = readings[at - 1];
		let one = readings[at];
		if (!one || one.words)
			return this.at(this.data.hangs, time) ? "hang" : one ? one.words : "not measured";
		if (before && before.to === one.from && one.low === one.high && before.low === before.high &&
		    time < {rate: -Infinity, gauge: (one.from + one.to) / 2, state: one.to}[series.shape])
			one = before;
		const [low, high] = [one.low, one.high].map(value => valueText(value, series));
		const unit = high.replace(/^[-\d.]+/, "");
		return low === high ? low : `${unit && low.endsWith(unit) ? low.slice(0, -unit.length) : low} to ${high}`;
	}

	/**
	 * The scale holds 0 and all that is in view.
	 * @param {HTMLElement} lane
	 * @param {SeriesData} series
	 * @param {Reading[]} readings
	 */
	drawChart(lane, series, readings) {
		const inView = readings.filter(one => one.to >= this.from && one.from <= this.to);
		const lead = readings[readings.indexOf(inView[0]) - 1];
		const shown = inView.length > SVG_WIDTH ? thinned(inView, (this.to - this.from) / SVG_WIDTH) : inView;
		const scaled = [...shown, ...(lead && series.shape !== "rate" ? [lead] : [])].filter(one => !one.words);
		const outward = series.shape === "state" ? Number : roundOutward;
		const bottom = outward(scaled.reduce((min, one) => Math.min(min, one.low), 0));
		const top = outward(scaled.reduce((max, one) => Math.max(max, one.high), 0));
		/** @param {number} value */
		const y = value => +(SVG_HEIGHT * (top > bottom ? (top - value) / (top - bottom) : 1)).toFixed(1);
		const paths = {idle: "", hang: this.boxes(this.data.hangs), doubt: "", area: "", range: "", line: ""};
		shown.forEach((one, i) => {
			const before = shown[i - 1] || lead, left = this.x(one.from), right = this.x(one.to);
			const joined = before && before.to === one.from && before.low === before.high;
			if (one.words) {
				paths[one.words === DOUBTFUL ? "doubt" : "idle"] += this.boxes([[one.from, one.to, ""]]);
				return;
			}
			let start = y(one.high), end = start;
			if (one.low < one.high) {
				paths.range += `M${left} ${start}H${right}V${y(one.low)}H${left}Z`;
			} else {
				if (joined && series.shape !== "rate")
					start = y(before.high);
				if (series.shape === "state")
					end = start;
				paths.line += `${joined && i ? "L" : "M"}${left} ${start}L${right} ${end}V${y(one.high)}`;
			}
			paths.area += `M${left} ${y(0)}V${start}L${right} ${end}V${y(0)}Z`;
		});
		this.drawPaths(lane, paths);
		if (scaled.length)
			for (const value of top > bottom ? [top, bottom] : [NaN, 0])
				make("i", lane, "scale", isNaN(value) ? "" : valueText(value, series));
	}

	/** @param {number} time */
	point(time) {
		const {hangs, janks, exits, scenes} = this.data, known = !isNaN(time);
		this.time = time;
		this.area.style.setProperty("--cursor", `${100 * this.place(time)}%`);
		this.area.classList.toggle("pointed", known);
		for (const {value, read} of this.tracks)
			value.textContent = known ? read(time) : "";
		const mark = [exits, hangs, janks, this.stutters].map(all => this.at(all, time, SNAP_PX)).find(Boolean);
		const scene = this.at(scenes, time);
		this.status.textContent = "";
		if (!known)
			return;
		make("b", this.status, "", timeText(time, 2, this.long));
		this.status.append([""].concat(scene ? scene[2] : [], mark ? mark[2] : []).join(" · "));
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 */
	zoom(from, to) {
		const whole = this.data.to - this.data.from, span = Math.min(whole, Math.max(to - from, MIN_SECONDS));
		this.from = clamp((from + to - span) / 2, this.data.from, this.data.to - span);
		this.to = span === whole ? this.data.to : this.from + span;
		this.reset.disabled = span === whole;
		this.tracks.forEach(track => track.draw());
		this.point(clamp(this.time, this.from, this.to));
	}

	/**
	 * Zooms about the cursor.
	 * @param {number} factor
	 */
	scale(factor) {
		const centre = isNaN(this.time) ? (this.from + this.to) / 2 : this.time;
		this.zoom(centre - (centre - this.from) * factor, centre + (this.to - centre) * factor);
	}

	/**
	 * Moves the cursor, and the view if the cursor leaves it.
	 * @param {number} time
	 */
	move(time) {
		const half = (this.to - this.from) / 2, to = clamp(time, this.data.from, this.data.to);
		if (to < this.from || to > this.to)
			this.zoom(to - half, to + half);
		this.point(to);
	}

	/**
	 * To the next hang, late frame, stutter or exit.
	 * @param {number} direction
	 */
	jump(direction) {
		const {hangs, janks, exits} = this.data, sharp = [...hangs, ...janks];
		const now = isNaN(this.time) ? -direction * Infinity : this.time;
		// A second with stutter counts where it begins a run of them, and holds nothing more exact.
		const runs = this.stutters.filter(([from, to], i) => !(i && this.stutters[i - 1][1] === from) &&
			!sharp.some(other => other[0] <= to && other[1] >= from));
		const times = [...sharp, ...exits, ...runs].map(([from, to]) => (from + to) / 2)
			.filter(time => direction * (time - now) > 0).sort((a, b) => direction * (a - b));
		if (times.length)
			this.move(times[0]);
	}

	/** @returns {number[]} the x of both ends of what the pointers select; empty for nothing */
	selection(touch = false) {
		const [one, two] = this.pointers.values();
		const ends = two ? [one.now, two.now] : one && !touch ? [one.start, one.now] : [0, 0];
		return Math.abs(ends[0] - ends[1]) < MIN_DRAG_PX ? [] : ends.sort((a, b) => a - b);
	}

	/** @param {PointerEvent} event */
	follow(event) {
		const pointer = this.pointers.get(event.pointerId);
		if (pointer)
			pointer.now = event.clientX;
		else if (!(event.target instanceof Element && event.target.closest(".lane")))
			return;
		const [from = 0, to = 0] = this.selection(event.pointerType === "touch")
			.map(x => this.place(this.timeAt(x)));
		this.area.style.setProperty("--from", `${100 * from}%`);
		this.area.style.setProperty("--width", `${100 * (to - from)}%`);
		this.point(this.timeAt(event.clientX));
	}

	/** @param {PointerEvent} event */
	release(event) {
		const [from, to] = this.selection(event.pointerType === "touch").map(x => this.timeAt(x));
		this.pointers.clear();
		this.area.style.setProperty("--width", "0");
		if (event.type === "pointerup" && from < to)
			this.zoom(from, to);
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const span = this.to - this.from, now = isNaN(this.time) ? this.from : this.time;
		const step = (span > 10 && span < 200 ? 1 : roundOutward(span / 100)) * (event.shiftKey ? 10 : 1);
		/** @type {Record<string, () => void>} */
		const actions = {
			"ArrowLeft": () => this.move(now - step),
			"ArrowRight": () => this.move(now + step),
			"Home": () => this.move(this.data.from),
			"End": () => this.move(this.data.to),
			"n": () => this.jump(1),
			"p": () => this.jump(-1),
			"+": () => this.scale(0.5),
			"=": () => this.scale(0.5),
			"-": () => this.scale(2),
			"Escape": () => this.zoom(this.data.from, this.data.to),
		};
		if (event.key in actions && !event.ctrlKey && !event.metaKey && !event.altKey) {
			actions[event.key]();
			event.preventDefault();
		}
	}

	/** @param {Element} box */
	listen(box) {
		const area = this.area;
		area.tabIndex = 0;
		area.setAttribute("role", "application");
		area.setAttribute("aria-label", "Charts over time");
		this.status.setAttribute("aria-live", "polite");
		area.onpointerdown = event => {
			if (event.button || !(event.target instanceof Element && event.target.closest(".lane")))
				return;
			this.pointers.set(event.pointerId, {start: event.clientX, now: event.clientX});
			area.setPointerCapture(event.pointerId);
			this.follow(event);
		};
		area.onpointermove = event => this.follow(event);
		area.onpointerup = area.onpointercancel = event => this.release(event);
		area.onkeydown = event => this.press(event);
		window.addEventListener("resize", () => this.zoom(this.from, this.to));
		onRowChosen(box, target => {
			const [from, to] = target.split(" ").map(Number), margin = Math.max(2 * (to - from), 4);
			this.zoom(from - margin, to + margin);
			this.point((from + to) / 2);
			area.focus({preventScroll: true});
			box.scrollIntoView({block: "nearest"});
		});
	}
}

whenOpen(".watch", (box, data) => new Watch(box, data));
