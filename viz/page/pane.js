// What the tree, the table and the flame graph have in common.
import {closest, hideTip, onKeys, showTip, withAttributes} from "./dom.js";
import {describe} from "./format.js";
import {Viewport} from "./viewport.js";

/** @typedef {import("./compaction.js").Box} Box */

export class Pane {
    /**
     * @param {HTMLElement} node
     * @param {import("./explorer.js").Explorer} explorer
     */
    constructor(node, explorer) {
        this.node = node;
        this.explorer = explorer;
        this.viewport = new Viewport(node, () => this.draw());
        /** @type {Box | null} The selection that was last scrolled to. */
        this.revealed = null;
        explorer.listeners.push(() => this.update());
        new ResizeObserver(() => this.update()).observe(node);
        node.addEventListener("mousemove", (event) => this.hover(event));
        node.addEventListener("mouseleave", hideTip);
        node.addEventListener("scroll", hideTip);
        node.addEventListener("click", (event) => {
            const box = this.boxAt(event);
            hideTip();
            if (box) {
                this.click(box, event);
            }
        });
        const expand = () => explorer.expand(explorer.box);
        const collapse = () => explorer.collapse(explorer.box, true);
        onKeys(node, {
            "+": expand, "=": expand, "-": collapse, "Backspace": collapse,
            "_": () => explorer.collapse(explorer.box, false),
            " ": () => explorer.toggleFold(explorer.box),
            "Enter": () => this.enter(),
            "Home": () => this.home(),
        });
    }

    get boxes() {
        return this.explorer.boxes;
    }

    get selection() {
        return this.boxes.ofPlace[this.explorer.selected];
    }

    /** A pane that is out of sight catches up when it gets a size again. */
    update() {
        if (this.node.offsetWidth === 0) {
            return;
        }
        this.layOut();
        if (this.revealed !== this.selection) {
            this.revealed = this.selection;
            this.viewport.reveal(this.areaOf(this.selection));
        }
        this.draw();
    }

    /** Sets the viewport's extent. */
    layOut() {}

    draw() {}

    /**
     * What to scroll into view for a box.
     * @param {Box} _box
     */
    areaOf(_box) {
        return {x: 0, y: 0, width: 0, height: 0};
    }

    home() {
        this.go(this.boxes.all[0]);
    }

    enter() {
        this.explorer.expand(this.selection);
    }

    /**
     * Does what the part under the pointer stands for.
     * @param {Box} box
     * @param {MouseEvent} event
     */
    click(box, event) {
        if (closest(event, ".fold")) {
            this.explorer.toggleFold(box);
        } else if (closest(event, ".shut")) {
            this.explorer.collapse(box, !event.altKey);
        } else if (closest(event, ".open")) {
            this.explorer.expand(box);
        } else {
            this.go(box);
        }
    }

    /** @param {Box | null | undefined} box */
    go(box) {
        if (box) {
            this.revealed = null;
            this.explorer.select(box.place);
        }
    }

    /**
     * @param {MouseEvent} event
     * @returns {Box | undefined}
     */
    boxAt(event) {
        const item = closest(event, "[data-index]");
        return item ? this.boxes.all[Number(item.getAttribute("data-index"))] : undefined;
    }

    /** @param {Box} box */
    describe(box) {
        return describe(this.boxes, box, this.explorer.weight, this.explorer.profile.locks);
    }

    /** @param {MouseEvent} event */
    hover(event) {
        const box = this.boxAt(event);
        if (box && !event.buttons) {
            showTip(this.describe(box), event);
        } else {
            hideTip();
        }
    }

    /**
     * Makes an element stand for a box: to the pointer, the style sheet and a screen reader.
     * @param {HTMLElement} item
     * @param {Box} box
     * @param {string} role
     */
    represent(item, box, role) {
        const {boxes, explorer} = this;
        withAttributes(item, {
            role, "id": `${this.node.id}-${boxes.id(box)}`, "data-index": box.index,
            "data-search": explorer.search.verdict(boxes, box),
            "aria-level": box.depth + 1, "aria-selected": box === this.selection,
            "aria-posinset": box.rank + 1, "aria-setsize": boxes.siblings(box).length,
        });
        if (box.callees.length > 0) {
            withAttributes(item, {"aria-expanded": !explorer.isFolded(box)});
        }
        if (box === this.selection) {
            withAttributes(this.node, {"aria-activedescendant": item.id});
        }
        item.classList.toggle("hides-hit",
            explorer.isFolded(box) && explorer.search.holders(boxes).above.has(box));
        item.classList.toggle("weightless", box.total === 0);
        item.style.setProperty("--hue", String(boxes.prefixes.hue[box.prefix]));
        item.style.setProperty("--share", String(boxes.share(box)));
        return item;
    }
}
