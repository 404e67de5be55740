// A table of functions, each summed over its places, as `top` has them.
import {byId, element, hideTip, onRowKeys, showTip, withAttributes} from "./dom.js";
import {figure, percent} from "./format.js";
import {Pane} from "./pane.js";
import {SVG_CHARACTER, svgSheet, svgText} from "./svg.js";

/**
 * @typedef {import("./compaction.js").Box} Box
 * @typedef {object} FunctionRow
 * @property {Box} box Its place with the most self weight.
 * @property {string} name
 * @property {string} module
 * @property {number} self
 * @property {number} total Under recursion, counted once.
 * @property {number} invocations
 * @property {number} end Of its last outermost box.
 * @property {boolean} isHit
 * @typedef {"name" | "self" | "total" | "invocations"} FunctionColumn
 */

const FUNCTION_HEIGHT = 24;
/** @type {FunctionColumn[]} */
const FUNCTION_COLUMNS = ["name", "self", "total", "invocations"];

/** @param {import("./compaction.js").Boxes} functions */
function sumFunctions(functions) {
    /** @type {Map<number, FunctionRow>} */
    const rows = new Map();
    for (const box of functions.all) {
        const {brief, marks = "", module} = functions.prefixes.list[box.prefix];
        const row = rows.get(box.prefix) || {box, name: brief.replace(/^::/, "") + marks, module,
            self: 0, total: 0, invocations: 0, end: 0, isHit: false};
        rows.set(box.prefix, row);
        row.box = (box.self - row.box.self || box.total - row.box.total) > 0 ? box : row.box;
        row.self += box.self;
        row.invocations += box.invocations;
        if (box.index >= row.end) {
            row.total += box.total;
            row.end = box.end;
        }
    }
    return [...rows.values()];
}

export class FunctionsPane extends Pane {
    /**
     * @param {HTMLElement} node
     * @param {import("./explorer.js").Explorer} explorer
     */
    constructor(node, explorer) {
        super(node, explorer);
        /** @type {FunctionColumn} */
        this.column = "self";
        this.isReversed = false;
        /** @type {FunctionRow[]} */
        this.rows = [];
        /** @type {unknown[]} What the rows were made from. */
        this.basis = [];
        onRowKeys(node, () => this.viewport.height / FUNCTION_HEIGHT, (rows) => this.step(rows));
        for (const column of FUNCTION_COLUMNS) {
            byId(`by-${column}`).addEventListener("click", () => {
                this.isReversed = column === this.column && !this.isReversed;
                this.column = column;
                this.viewport.scrollTo(0, 0);
                explorer.notify();
            });
        }
        /** The place that was selected when the table was last in sight. */
        this.lastSelected = -1;
    }

    get boxes() {
        return this.explorer.functions;
    }

    /** The column, after a minus if it is reversed. */
    get order() {
        return (this.isReversed ? "-" : "") + this.column;
    }

    set order(text) {
        this.isReversed = text.startsWith("-");
        this.column = FUNCTION_COLUMNS.find((it) => it === text.replace(/^-/, "")) || "self";
    }

    update() {
        super.update();
        this.lastSelected = this.node.offsetWidth === 0 ? -1 : this.explorer.selected;
    }

    home() {
        this.step(-Infinity);
    }

    /** @param {Box} box */
    rowOf(box) {
        return this.rows.findIndex((row) => row.box.prefix === box.prefix);
    }

    /** @param {number} by */
    step(by) {
        const {y, height} = this.viewport, now = this.rowOf(this.selection);
        const isInSight = (now + 1) * FUNCTION_HEIGHT > y && now * FUNCTION_HEIGHT < y + height;
        const next = isInSight || Math.abs(by) > 1 ? now + by : Math.ceil(y / FUNCTION_HEIGHT);
        const {box} = this.rows[Math.min(Math.max(next, 0), this.rows.length - 1)];
        this.lastSelected = Infinity;
        this.go(box);
    }

    enter() {
        this.click(this.selection);
    }

    /** @param {Box} box */
    click(box) {
        this.explorer.reveal(box.place, () => false);
    }

    layOut() {
        const {boxes, column, order} = this, {search} = this.explorer;
        const basis = [boxes, order, search], sign = this.isReversed ? -1 : 1;
        if (basis.some((part, at) => part !== this.basis[at])) {
            this.basis = basis;
            this.rows = sumFunctions(boxes).sort((a, b) => sign * (column === "name"
                ? Number(a.name > b.name) - Number(a.name < b.name)
                : b[column] - a[column] || b.total - a.total));
            const hits = new Set(search.places.map((place) => boxes.places.prefix[place]));
            this.rows.forEach((row) => Object.assign(row, {isHit: hits.has(row.box.prefix)}));
        }
        const arrow = this.isReversed === (column === "name") ? "▾" : "▴";
        for (const name of FUNCTION_COLUMNS) {
            withAttributes(byId(`by-${name}`),
                {"aria-pressed": name === column, "data-arrow": name === column ? arrow : ""});
        }
        this.viewport.setExtent(0, this.rows.length * FUNCTION_HEIGHT);
        withAttributes(this.node, {"aria-rowcount": this.rows.length});
    }

    /**
     * The table opens at its top, and scrolls only when the selection moves while it is in sight.
     * @param {Box} box
     */
    areaOf(box) {
        const stays = this.lastSelected < 0 || this.lastSelected === box.place;
        const y = stays ? this.viewport.y : this.rowOf(box) * FUNCTION_HEIGHT;
        return {x: 0, y, width: 0, height: FUNCTION_HEIGHT};
    }

    /** @param {MouseEvent} event */
    hover(event) {
        const box = this.boxAt(event);
        if (box) {
            const {name, module} = this.boxes.prefixes.list[box.prefix];
            showTip([name, module && `in ${module}`].filter(Boolean), event);
        } else {
            hideTip();
        }
    }

    /**
     * Its share, self, total and invocations.
     * @param {FunctionRow} row
     */
    figuresOf({self, total, invocations}) {
        const {unit} = this.explorer.weight;
        return [percent(self / (this.boxes.total || 1)), figure(self, unit), figure(total, unit),
            figure(invocations, "count")];
    }

    draw() {
        const {boxes, explorer} = this, {y, height, layer} = this.viewport;
        const first = Math.floor(y / FUNCTION_HEIGHT);
        const rows = this.rows.slice(first, Math.ceil((y + height) / FUNCTION_HEIGHT));
        layer.replaceChildren(...rows.map((row, at) => {
            const cells = [
                element("span", "label", element("span", "swatch"),
                    element("span", "name", row.name), element("span", "outer", row.module)),
                ...this.figuresOf(row).map((text, column) =>
                    element("span", column ? "figure" : "figure share", text)),
            ].map((cell) => withAttributes(cell, {role: "gridcell"}));
            const isSelected = row.box.prefix === this.selection.prefix;
            const item = withAttributes(element("div", "function", ...cells), {
                "role": "row", "id": `function-${row.box.prefix}`, "data-index": row.box.index,
                "aria-rowindex": first + at + 1, "aria-selected": isSelected,
                "data-search": !explorer.search.isOn ? "" : row.isHit ? "hit" : "miss",
            });
            if (isSelected) {
                withAttributes(this.node, {"aria-activedescendant": item.id});
            }
            item.style.top = `${(first + at) * FUNCTION_HEIGHT - y}px`;
            item.style.setProperty("--hue", String(boxes.prefixes.hue[row.box.prefix]));
            item.style.setProperty("--share", String(row.self / (boxes.total || 1)));
            return item;
        }));
    }

    toSvg() {
        const pitch = 18, column = 110;
        const lines = [["Share", "Self", "Total", "Invocations", this.explorer.weight.title],
            ...this.rows.map((row) => [...this.figuresOf(row), row.name])];
        const longest = lines.reduce((most, cells) => Math.max(most, cells[4].length), 0);
        return svgSheet(4 * column + 30 + longest * SVG_CHARACTER, (lines.length + 1) * pitch,
            lines.flatMap((cells, row) => cells.map((text, at) => svgText(text, {
                "x": at < 4 ? (at + 1) * column : at * column + 20, "y": (row + 1) * pitch,
                "text-anchor": at < 4 ? "end" : "start", "font-weight": row ? "normal" : "bold",
            }))));
    }
}
