// A flame graph, hanging from the top, of every function or of the boxes as compacted.
import {byId, onKeys} from "./dom.js";
import {shorten, visible} from "./format.js";
import {Pane} from "./pane.js";
import {SVG_CHARACTER, svgBox, svgSheet} from "./svg.js";
import {parseIndex} from "./view_state.js";

/**
 * @typedef {import("./compaction.js").Box} Box
 * @typedef {{box: Box, x: number, width: number}} Frame
 */

const FRAME_HEIGHT = 20, MIN_FRAME_WIDTH = 0.5, TEXT_INSET = 4, MIN_CHARACTERS = 3;
// A match is drawn at least this wide, and the one that is visited is zoomed to if it is narrower.
const MIN_HIT_WIDTH = 4, MIN_VISITED_WIDTH = 40;

export class FlamePane extends Pane {
    /**
     * @param {HTMLElement} node
     * @param {import("./explorer.js").Explorer} explorer
     * @param {HTMLInputElement} asCompacted
     */
    constructor(node, explorer, asCompacted) {
        super(node, explorer);
        this.asCompacted = asCompacted;
        this.canvas = this.viewport.layer.appendChild(document.createElement("canvas"));
        /** @type {number | null} The place whose frame has the whole width. */
        this.zoomed = null;
        /** @type {Frame[]} Those in sight. */
        this.frames = [];
        const beside = (/** @type {number} */ step) =>
            this.go(this.boxes.siblings(this.selection)[this.selection.rank + step]);
        onKeys(node, {
            "ArrowUp": () => this.go(this.selection.caller),
            "ArrowDown": () => this.go(this.selection.callees[0]),
            "ArrowLeft": () => beside(-1),
            "ArrowRight": () => beside(1),
            "Escape": () => this.zoomTo(null),
        });
        byId("unzoom").addEventListener("click", () => this.zoomTo(null));
        asCompacted.addEventListener("change", () => explorer.notify());
        matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.update());
    }

    get boxes() {
        return this.asCompacted.checked ? this.explorer.boxes : this.explorer.functions;
    }

    /** @returns {Record<string, import("./view_state.js").Setting>} */
    get settings() {
        return {
            compacted: {get: () => this.asCompacted.checked ? "1" : "", set: (text) => {
                this.asCompacted.checked = text !== "";
            }},
            zoom: {get: () => this.zoomed === null ? "" : String(this.zoomed), set: (text) => {
                const place = parseIndex(text, this.explorer.levels.length);
                this.zoomed = place < 0 ? null : place;
            }},
        };
    }

    /**
     * Zooms in as little as will let a place's frame be seen.
     * @param {number} place
     */
    makeRoomFor(place) {
        const {boxes} = this, frame = boxes.ofPlace[place];
        const most = frame.total * this.viewport.width / MIN_VISITED_WIDTH;
        let top = frame;
        while (top.caller && top.caller.total <= most) {
            top = top.caller;
        }
        this.zoomed = boxes.total <= most || frame.total === 0 ? null : top.place;
    }

    /** @param {number | null} place */
    zoomTo(place) {
        this.zoomed = place;
        this.explorer.select(place === null ? this.explorer.selected : place);
    }

    enter() {
        this.click(this.selection);
    }

    /** @param {Box} box */
    click(box) {
        const isZoomed = this.zoomed !== null && this.boxes.ofPlace[this.zoomed] === box;
        this.zoomTo(isZoomed ? null : box.place);
    }

    layOut() {
        const top = this.zoomed === null ? null : this.boxes.ofPlace[this.zoomed];
        const {index, end} = this.selection;
        if (top && (top.total === 0 || index >= top.end || end <= top.index)) {
            this.zoomed = null;
        }
        this.viewport.setExtent(0, this.boxes.depth * FRAME_HEIGHT);
    }

    /** @param {Box} box */
    areaOf(box) {
        return {x: 0, y: box.depth * FRAME_HEIGHT, width: 0, height: FRAME_HEIGHT};
    }

    /** @param {MouseEvent} event */
    boxAt(event) {
        const {left, top} = this.canvas.getBoundingClientRect(), x = event.clientX - left;
        const depth = Math.floor((event.clientY - top + this.viewport.y) / FRAME_HEIGHT);
        const frame = this.frames.filter((it) =>
            it.box.depth === depth && x >= it.x && x < it.x + it.width).pop();
        return frame && frame.box;
    }

    /**
     * Goes no deeper than a window, and into what is too narrow to see only for a match.
     * @param {number} y
     * @param {number} height
     */
    findFrames(y, height) {
        const {boxes} = this, {width} = this.viewport;
        const {hits, above} = this.explorer.search.holders(boxes);
        const top = this.zoomed === null ? null : boxes.ofPlace[this.zoomed];
        const scale = width / ((top || boxes).total || 1);
        /** @type {Frame[]} */
        const walked = [];
        const addRow = (/** @type {Box[]} */ row, /** @type {number} */ x) => {
            for (const box of row) {
                if (box.total * scale >= MIN_FRAME_WIDTH || hits.has(box) || above.has(box)) {
                    walked.push({box, x, width: box.total * scale});
                }
                x += box.total * scale;
            }
        };
        addRow(top ? [top] : boxes.roots, 0);
        for (const {box, x} of walked) {
            addRow((box.depth + 1) * FRAME_HEIGHT < y + height ? box.callees : [], x);
        }
        const isWidened = (/** @type {Frame} */ it) => hits.has(it.box) && it.width < MIN_HIT_WIDTH;
        const frames = [...walked.filter((it) => it.width >= MIN_FRAME_WIDTH && !isWidened(it)),
            ...walked.filter(isWidened).map(({box, x}) =>
                ({box, x: Math.min(x, width - MIN_HIT_WIDTH), width: MIN_HIT_WIDTH}))];
        for (let box = top && top.caller; box; box = box.caller) {
            frames.push({box, x: 0, width});
        }
        return frames.filter(({box}) => (box.depth + 1) * FRAME_HEIGHT > y);
    }

    draw() {
        const {boxes, canvas} = this, {y, width, height} = this.viewport;
        canvas.width = width * devicePixelRatio;
        canvas.height = height * devicePixelRatio;
        const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
        const style = getComputedStyle(this.node);
        const [tone, faded, hit, ink, accent] = ["flame", "flame-faded", "hit", "ink", "accent"]
            .map((name) => style.getPropertyValue(`--${name}`));
        pen.scale(devicePixelRatio, devicePixelRatio);
        pen.font = `12px ${style.getPropertyValue("--mono")}`;
        pen.textBaseline = "middle";
        const character = pen.measureText("m").width;
        const zoomDepth = this.zoomed === null ? 0 : boxes.ofPlace[this.zoomed].depth;
        this.frames = this.findFrames(y, height);
        for (const {box, x, width: size} of this.frames) {
            const top = box.depth * FRAME_HEIGHT - y;
            const verdict = this.explorer.search.verdict(boxes, box);
            const isFaded = verdict === "miss" || box.depth < zoomDepth;
            pen.fillStyle = verdict === "hit" ? hit
                : `hsl(${boxes.prefixes.hue[box.prefix]} ${isFaded ? faded : tone})`;
            pen.fillRect(x, top, size > 3 ? size - 1 : size, FRAME_HEIGHT - 1);
            pen.fillStyle = ink;
            pen.fillText(this.fit(box, Math.floor((size - 2 * TEXT_INSET) / character)),
                x + TEXT_INSET, top + FRAME_HEIGHT / 2, size - 2 * TEXT_INSET);
        }
        const selected = this.frames.find(({box}) => box === this.selection);
        if (selected) {
            pen.strokeStyle = accent;
            pen.lineWidth = 2;
            pen.strokeRect(selected.x + 1, selected.box.depth * FRAME_HEIGHT - y + 1,
                Math.max(selected.width - 3, 0), FRAME_HEIGHT - 3);
        }
    }

    toSvg() {
        const {boxes} = this, frames = this.findFrames(0, Infinity);
        const depth = frames.reduce((most, {box}) => Math.max(most, box.depth), 0);
        return svgSheet(this.viewport.width, (depth + 1) * FRAME_HEIGHT,
            frames.map(({box, x, width}) => svgBox({
                x, y: box.depth * FRAME_HEIGHT, width: width > 3 ? width - 1 : width,
                height: FRAME_HEIGHT - 1,
                fill: this.explorer.search.verdict(boxes, box) === "hit" ? "#ffd84d"
                    : `hsl(${boxes.prefixes.hue[box.prefix].toFixed(0)}, 72%, 80%)`,
            }, [this.fit(box, Math.floor((width - 2 * TEXT_INSET) / SVG_CHARACTER))],
            this.describe(box))));
    }

    /**
     * The end of a name says most, so that is what stays.
     * @param {Box} box
     * @param {number} room In characters.
     */
    fit(box, room) {
        if (room < MIN_CHARACTERS) {
            return "";
        }
        const {prefixes} = this.boxes;
        const name = visible(prefixes.list[box.prefix].brief.replace(/^::/, ""));
        const part = visible(prefixes.lastPart(box.prefix));
        if (name.length <= room) {
            return name;
        }
        if (part.length > room) {
            return shorten(part, room);
        }
        return room - part.length > MIN_CHARACTERS ? `…${name.slice(1 - room)}` : part;
    }
}
