// A flame graph, hanging from the top, of every function or of the boxes as compacted.
import {onKeys} from "./dom.js";
import {visible} from "./format.js";
import {Pane} from "./pane.js";

/**
 * @typedef {import("./compaction.js").Box} Box
 * @typedef {{box: Box, x: number, width: number}} Frame
 */

const FRAME_HEIGHT = 20, MIN_FRAME_WIDTH = 0.5, TEXT_INSET = 4, MIN_CHARACTERS = 3;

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
        asCompacted.addEventListener("change", () => explorer.notify());
        matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.update());
    }

    get boxes() {
        return this.asCompacted.checked ? this.explorer.boxes : this.explorer.functions;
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
        const frame = this.frames.find((it) =>
            it.box.depth === depth && x >= it.x && x < it.x + it.width);
        return frame && frame.box;
    }

    /** Goes no deeper than the window, and into nothing that is too narrow to see. */
    findFrames() {
        const {boxes} = this, {y, width, height} = this.viewport;
        const top = this.zoomed === null ? null : boxes.ofPlace[this.zoomed];
        const scale = width / (top || boxes).total;
        /** @type {Frame[]} */
        const frames = [];
        const addRow = (/** @type {Box[]} */ row, /** @type {number} */ x) => {
            for (let at = 0; at < row.length && row[at].total * scale >= MIN_FRAME_WIDTH; at++) {
                frames.push({box: row[at], x, width: row[at].total * scale});
                x += row[at].total * scale;
            }
        };
        addRow(top ? [top] : boxes.roots, 0);
        for (const {box, x} of frames) {
            addRow((box.depth + 1) * FRAME_HEIGHT < y + height ? box.callees : [], x);
        }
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
        this.frames = this.findFrames();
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
            return `${part.slice(0, room - 1)}…`;
        }
        return room - part.length > MIN_CHARACTERS ? `…${name.slice(1 - room)}` : part;
    }
}
