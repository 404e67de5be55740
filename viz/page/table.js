// The compacted tree as a table, a box to a row.
import {closest, element, onKeys, onRowKeys, withAttributes} from "./dom.js";
import {figure, percent} from "./format.js";
import {Pane} from "./pane.js";

/** @typedef {import("./compaction.js").Box} Box */

const ROW_HEIGHT = 24, INDENT = 12;
// Of the table's width, the most that indents may take from names.
const INDENT_SHARE = 0.25;

export class TablePane extends Pane {
    /**
     * @param {HTMLElement} node
     * @param {import("./explorer.js").Explorer} explorer
     */
    constructor(node, explorer) {
        super(node, explorer);
        onRowKeys(node, () => this.viewport.height / ROW_HEIGHT, (rows) => this.step(rows));
        onKeys(node, {
            "ArrowLeft": () => {
                const box = this.selection;
                if (box.callees.length > 0 && !explorer.isFolded(box)) {
                    explorer.toggleFold(box);
                } else {
                    this.go(box.caller);
                }
            },
            "ArrowRight": () => this.go(this.selection.callees[0]),
        });
    }

    /** @param {number} rows */
    step(rows) {
        const {shown} = this.explorer;
        const row = shown.indexOf(this.selection) + rows;
        this.go(shown[Math.min(Math.max(row, 0), shown.length - 1)]);
    }

    layOut() {
        const widest = figure(this.boxes.total, this.explorer.weight.unit);
        document.body.style.setProperty("--digits", String(widest.length));
        this.viewport.setExtent(0, this.explorer.shown.length * ROW_HEIGHT);
        withAttributes(this.node, {"aria-rowcount": this.explorer.shown.length});
    }

    /** @param {Box} box */
    areaOf(box) {
        const y = this.explorer.shown.indexOf(box) * ROW_HEIGHT;
        return {x: 0, y, width: 0, height: ROW_HEIGHT};
    }

    /**
     * @param {Box} box
     * @param {MouseEvent} event
     */
    click(box, event) {
        if (event.detail === 2 && !closest(event, ".fold, .shut, .open")) {
            this.explorer.expand(box);
        } else {
            super.click(box, event);
        }
    }

    /** Indents count from the outermost row in sight, and shrink if they must. */
    draw() {
        const {y, width, height, layer} = this.viewport;
        const first = Math.floor(y / ROW_HEIGHT);
        const rows = this.explorer.shown.slice(first, Math.ceil((y + height) / ROW_HEIGHT));
        const depths = rows.map((box) => box.depth), base = Math.min(...depths);
        const indent = Math.min(INDENT, INDENT_SHARE * width / (Math.max(...depths) - base));
        layer.replaceChildren(...rows.map((box, at) => {
            const row = withAttributes(this.drawRow(box), {"aria-rowindex": first + at + 1});
            row.style.top = `${(first + at) * ROW_HEIGHT - y}px`;
            row.style.setProperty("--indent", `${(box.depth - base) * indent}px`);
            return row;
        }));
    }

    /** @param {Box} box */
    drawRow(box) {
        const {boxes} = this, {unit} = this.explorer.weight;
        const {brief, marks = ""} = boxes.prefixes.list[box.prefix];
        const part = boxes.prefixes.lastPart(box.prefix);
        const button = (/** @type {string} */ kind, /** @type {string} */ sign, works = true) =>
            withAttributes(element("span", works ? `button ${kind}` : "button", works ? sign : ""),
                {"aria-hidden": true});
        const cells = [
            element("span", "label",
                button("fold", "", box.callees.length > 0),
                element("span", "swatch"),
                element("span", "outer", brief.slice(0, -part.length).replace(/^::$/, "")),
                element("span", "name", part + marks),
                button("shut", "−", boxes.level(box) > 1), button("open", "+", box.expandable)),
            element("span", "figure share", percent(boxes.share(box))),
            element("span", "figure total", figure(box.total, unit)),
            element("span", "figure self", box.self ? figure(box.self, unit) : ""),
        ];
        cells.forEach((cell) => withAttributes(cell, {role: "gridcell"}));
        return this.represent(element("div", "row", ...cells), box, "row");
    }
}
