// The compacted tree as boxes and lines.
import {element, onKeys, onZoom, svgElement, withAttributes} from "./dom.js";
import {percent, shorten} from "./format.js";
import {Pane} from "./pane.js";
import {EDGE_HIDDEN, EDGE_INFERRED, EDGE_LINK, NONE} from "./profile.js";
import {SVG_CHARACTER, svgBox, svgSheet} from "./svg.js";
import {BOX_HEIGHT, MARGIN, ROW_PITCH, TreeLayout} from "./tree_layout.js";

/** @typedef {import("./compaction.js").Box} Box */

// In pixels. Names are in a fixed-width font, so their lengths give their widths.
const NAME_CHARACTER = 7.3, OUTER_CHARACTER = 6.1, NAME_PADDING = 32, OUTER_PADDING = 70;
const MIN_WIDTH = 84, WEIGHT_WIDTH = 190, MAX_OUTER_WIDTH = 170, MAX_NAME_WIDTH = 270;
const STEM_INSET = 22, STEM_WIDTH = 12, BEND = 8;
const MIN_ZOOM = 0.3, MAX_ZOOM = 1.6, ZOOM_STEP = 1.25;

export class TreePane extends Pane {
    /**
     * @param {HTMLElement} node
     * @param {import("./explorer.js").Explorer} explorer
     */
    constructor(node, explorer) {
        super(node, explorer);
        this.layout = new TreeLayout([], 0, () => 0);
        this.zoom = 1;
        /** @type {Box | null} The box that is being clicked. */
        this.pinned = null;
        const {prefixes} = explorer;
        this.textWidths = prefixes.list.map((_, id) => {
            const name = prefixes.lastPart(id).length * NAME_CHARACTER + NAME_PADDING;
            const outer = this.outerName(id).length * OUTER_CHARACTER + OUTER_PADDING;
            return Math.max(Math.min(name, MAX_NAME_WIDTH), Math.min(outer, MAX_OUTER_WIDTH));
        });
        onKeys(node, {
            "ArrowUp": () => this.go(this.selection.caller),
            "ArrowDown": () => this.go(this.selection.callees[0]),
            "ArrowLeft": () => this.go(this.layout.beside(this.selection, -1)),
            "ArrowRight": () => this.go(this.layout.beside(this.selection, 1)),
        });
        this.viewport.layer.addEventListener("pointerdown", (event) => this.drag(event));
        onZoom(node, (steps) => this.zoomBy(steps));
    }

    /**
     * The mouse can move the picture by its background.
     * @param {PointerEvent} start
     */
    drag(start) {
        const {layer, x, y} = this.viewport;
        if (start.pointerType !== "mouse" || start.button !== 0 || this.boxAt(start)) {
            return;
        }
        layer.setPointerCapture(start.pointerId);
        layer.onpointermove = ({clientX, clientY}) => {
            this.viewport.scrollTo(x + start.clientX - clientX, y + start.clientY - clientY);
            this.draw();
        };
        layer.onlostpointercapture = () => {
            layer.onpointermove = null;
        };
    }

    /** @param {number} steps */
    zoomBy(steps) {
        const {x, y} = this.viewport, old = this.zoom;
        this.zoom = Math.min(Math.max(old * ZOOM_STEP ** steps, MIN_ZOOM), MAX_ZOOM);
        this.layOut();
        this.viewport.scrollTo(x * this.zoom / old, y * this.zoom / old);
        this.draw();
    }

    /** @param {number} prefix */
    outerName(prefix) {
        const {prefixes} = this.explorer, {outer} = prefixes.list[prefix];
        return outer === NONE ? "" : prefixes.lastPart(outer);
    }

    layOut() {
        const {boxes, viewport, zoom, pinned} = this, old = this.layout;
        if (old.shown !== this.explorer.shown) {
            this.layout = new TreeLayout(this.explorer.shown, boxes.all.length, (box) =>
                Math.max(MIN_WIDTH + WEIGHT_WIDTH * boxes.share(box), this.textWidths[box.prefix]));
        }
        const {x, y} = viewport, now = this.selection;
        viewport.setExtent(this.layout.width * zoom, this.layout.height * zoom);
        // What takes the place of a clicked box appears where that was, as far as scrolling can.
        if (pinned) {
            viewport.scrollTo(x + (this.layout.x[now.index] - old.x[pinned.index]) * zoom,
                y + (now.depth - pinned.depth) * ROW_PITCH * zoom);
        }
    }

    /** @param {Box} box */
    areaOf(box) {
        const {layout, zoom} = this, around = this.pinned ? 0 : ROW_PITCH + MARGIN;
        return {
            x: (layout.x[box.index] - around) * zoom,
            y: (layout.top(box) - around) * zoom,
            width: (layout.widths[box.index] + 2 * around) * zoom,
            height: (BOX_HEIGHT + 2 * around) * zoom,
        };
    }

    /**
     * @param {Box} box
     * @param {MouseEvent} event
     */
    click(box, event) {
        this.pinned = box;
        super.click(box, event);
        this.pinned = null;
    }

    draw() {
        const {layout, viewport, zoom} = this;
        const left = viewport.x / zoom, top = viewport.y / zoom;
        const width = viewport.width / zoom, height = viewport.height / zoom;
        const lines = svgElement("svg", {width, height, "aria-hidden": "true"});
        const plane = element("div", "plane", lines);
        const firstRow = Math.max(Math.floor((top - MARGIN) / ROW_PITCH), 0);
        for (const row of layout.rows.slice(firstRow, Math.ceil((top + height) / ROW_PITCH) + 1)) {
            // One box more, since the line to it may cross the window.
            const end = layout.firstPast(row, left + width) + 2;
            for (const box of row.slice(layout.firstPast(row, left), end)) {
                plane.append(this.drawBox(box, left, top));
                if (box.caller) {
                    lines.prepend(this.drawLine(box, box.caller, left, top, width));
                }
            }
        }
        plane.style.transform = `scale(${zoom})`;
        viewport.layer.replaceChildren(plane);
    }

    /**
     * @param {Box} box
     * @param {number} left
     * @param {number} top
     */
    drawBox(box, left, top) {
        const {boxes, layout} = this;
        const outer = this.outerName(box.prefix);
        const item = element("div", box.expandable ? "box open" : "box",
            element("span", outer ? "outer shut" : "outer", outer),
            element("span", "share", percent(boxes.share(box))),
            element("span", "name", boxes.prefixes.lastPart(box.prefix)));
        if (this.explorer.isFolded(box)) {
            const more = element("span", "fold", `${box.end - box.index - 1} more`);
            item.append(withAttributes(more, {title: "Show the callees"}));
        }
        item.style.left = `${layout.x[box.index] - left}px`;
        item.style.top = `${layout.top(box) - top}px`;
        item.style.width = `${layout.widths[box.index]}px`;
        return this.represent(item, box, "treeitem");
    }

    toSvg() {
        const {boxes, layout} = this, {shown} = this.explorer;
        const lines = shown.flatMap((box) => !box.caller ? [] : withAttributes(
            this.drawLine(box, box.caller, 0, 0, layout.width), {
                "fill": "none", "stroke-dasharray": box.edge & EDGE_HIDDEN ? "3 2" : "none",
                "stroke": box.edge & EDGE_INFERRED ? "#c26a00"
                    : box.edge & EDGE_LINK ? "#d1242f" : "#b4bcc8",
            }));
        return svgSheet(layout.width, layout.height, [...lines, ...shown.map((box) => {
            const width = layout.widths[box.index], room = Math.floor((width - 8) / SVG_CHARACTER);
            const more = this.explorer.isFolded(box) ? `+${box.end - box.index - 1} ` : "";
            const texts = [`${percent(boxes.share(box))} ${more}${this.outerName(box.prefix)}`,
                boxes.prefixes.lastPart(box.prefix)];
            return svgBox({width, x: layout.x[box.index], y: layout.top(box), height: BOX_HEIGHT,
                fill: `hsl(${boxes.prefixes.hue[box.prefix].toFixed(0)}, 75%, 88%)`},
            texts.map((text) => shorten(text, room)), this.describe(box));
        })]);
    }

    /**
     * Lines to siblings share a rail, which runs from the first one's stem.
     * @param {Box} box
     * @param {Box} caller
     * @param {number} left
     * @param {number} top
     * @param {number} width Of the window.
     */
    drawLine(box, caller, left, top, width) {
        const {layout} = this, far = width + ROW_PITCH;
        const stem = (/** @type {Box} */ of) =>
            Math.min(Math.max(layout.x[of.index] + STEM_INSET - left, -ROW_PITCH), far);
        const end = layout.top(box) - top, start = end - ROW_PITCH + BOX_HEIGHT;
        const rail = (start + end) / 2, x = stem(box);
        const d = box.rank === 0 ? `M${x} ${start}V${end}`
            : `M${stem(caller)} ${rail}H${x - BEND}q${BEND} 0 ${BEND} ${BEND}V${end}`;
        const kinds = [box.edge & EDGE_LINK && "link", box.edge & EDGE_INFERRED && "inferred",
            box.edge & EDGE_HIDDEN && "hidden"];
        return svgElement("path", {d, "class": kinds.filter(Boolean).join(" "),
            "stroke-width": 1.2 + STEM_WIDTH * this.boxes.share(box)});
    }
}
