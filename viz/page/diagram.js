// A picture that Graphviz drew, with details on hover and by keyboard, search and zoom.
import {byId, closest, hideTip, onKeys, onZoom, setLines, showTip} from "./dom.js";

/**
 * @typedef {object} Item Something that has a tooltip.
 * @property {Element} link
 * @property {string[]} lines
 * @property {import("./profile.js").ViewBox} [box]
 */

const XLINK = "http://www.w3.org/1999/xlink";
const MIN_SCALE = 0.05, MAX_SCALE = 4, SCALE_STEP = 1.25, PIXELS_PER_POINT = 4 / 3;

/** @param {import("./profile.js").View} view */
export function parseDrawing(view) {
    return new DOMParser().parseFromString(view.svg || "", "image/svg+xml").documentElement;
}

export class Diagram {
    /**
     * @param {HTMLElement} node
     * @param {(item: Item, place: number) => void} visit Shows an item's place in the tree.
     */
    constructor(node, visit) {
        this.node = node;
        this.visit = visit;
        /** @type {import("./profile.js").View} */
        this.view = {boxes: []};
        /** @type {Map<Element, Item>} A step's number and detail lead to the step. */
        this.items = new Map();
        /** @type {Item | undefined} */
        this.current = undefined;
        /** @type {Item[]} */
        this.hits = [];
        const itemAt = (/** @type {Event} */ event) => this.items.get(closest(event, "a") || node);
        node.addEventListener("mousemove", (event) => {
            const item = itemAt(event);
            if (item) {
                showTip(item.lines, event);
            } else {
                hideTip();
            }
        });
        node.addEventListener("mouseleave", hideTip);
        node.addEventListener("blur", hideTip);
        node.addEventListener("click", (event) => this.follow(itemAt(event)));
        const steps = () => [...new Set(this.items.values())].filter(({box}) => box);
        onKeys(node, {
            "ArrowDown": () => this.step(steps(), 1),
            "ArrowUp": () => this.step(steps(), -1),
            "Enter": () => this.follow(this.current),
        });
        onZoom(node, (by) => this.zoomBy(by));
    }

    /** @param {import("./profile.js").View} view */
    show(view) {
        const svg = parseDrawing(view);
        const items = [...svg.querySelectorAll("a")].map((link) => adoptLink(link, view));
        const steps = new Map(items.filter(({box}) => box).map((it) => [it.lines.join("\n"), it]));
        this.view = view;
        this.items.clear();
        this.current = undefined;
        for (const own of items.filter(({lines}) => lines[0])) {
            const item = own.box ? own : steps.get(own.lines.join("\n")) || own;
            this.items.set(own.link, item);
            own.link.classList.add(item.box ? "part" : "detailed");
            own.link.classList.toggle("step", Boolean(own.box));
            own.link.classList.toggle("placed", Boolean(item.box && item.box.place !== undefined));
        }
        svg.querySelectorAll("title").forEach((title) => title.remove());
        this.node.replaceChildren(svg);
        this.node.scrollTo(0, 0);
    }

    /** @param {Item | undefined} item */
    follow(item) {
        if (item) {
            this.select(item);
        }
        if (item && item.box && item.box.place !== undefined) {
            this.visit(item, item.box.place);
        }
    }

    /** @param {string} text In lower case, or empty. */
    mark(text) {
        const items = [...new Set(this.items.values())];
        const matches = (/** @type {Item} */ {lines, box}) =>
            [...lines, box ? box.label : ""].some((line) => line.toLowerCase().includes(text));
        this.hits = text ? items.filter(matches) : [];
        const hits = new Set(this.hits);
        items.forEach((item) => item.link.classList.toggle("hit", hits.has(item)));
    }

    /**
     * @param {Item[]} items
     * @param {number} by 1 for the next of them down the page, -1 for the one before.
     */
    step(items, by) {
        const sorted = items.map((item) => ({item, top: item.link.getBoundingClientRect().top}))
            .sort((a, b) => a.top - b.top).map(({item}) => item);
        const now = sorted.findIndex((item) => item === this.current);
        const next = sorted[(Math.max(now + by, -1) + sorted.length) % sorted.length];
        if (next) {
            this.select(next);
            const {left, bottom} = next.link.getBoundingClientRect();
            showTip(next.lines, {clientX: left, clientY: bottom});
        }
    }

    /** @param {Item | undefined} item */
    select(item) {
        const chosen = item && item.link;
        this.items.forEach((_, link) => link.classList.toggle("current", link === chosen));
        this.current = item;
        if (chosen) {
            chosen.scrollIntoView({block: "nearest", inline: "nearest"});
        }
        setLines(byId("details"), item ? item.lines : []);
    }

    /**
     * @param {number | undefined} invocation
     * @returns {Item | undefined} Its step, if that is drawn.
     */
    find(invocation) {
        return invocation === undefined ? undefined
            : [...this.items.values()].find(({box}) => box && box.invocation === invocation);
    }

    /**
     * What is in the middle of the window stays there.
     * @param {number} steps
     */
    zoomBy(steps) {
        const {node} = this, svg = /** @type {SVGSVGElement} */ (node.firstElementChild);
        const natural = svg.viewBox.baseVal.width * PIXELS_PER_POINT;
        const before = svg.getBoundingClientRect().width;
        const width = Math.min(Math.max(before * SCALE_STEP ** steps, MIN_SCALE * natural),
            MAX_SCALE * natural);
        const x = node.scrollLeft + node.clientWidth / 2, y = node.scrollTop;
        Object.assign(svg.style, {maxWidth: "none", width: `${width}px`});
        node.scrollTo(x * width / before - node.clientWidth / 2,
            y && (y + node.clientHeight / 2) * width / before - node.clientHeight / 2);
    }

    toSvg() {
        return parseDrawing(this.view);
    }
}

/**
 * Takes over a tooltip from the browser, which would be slow to show it.
 * @param {Element} link
 * @param {import("./profile.js").View} view
 * @returns {Item}
 */
function adoptLink(link, view) {
    const text = (link.getAttributeNS(XLINK, "title") || "").trim();
    link.removeAttributeNS(XLINK, "title");
    const title = (link.closest(".node") || link).querySelector("title");
    const number = /^b(\d+)$/.exec(title && title.textContent || "");
    return {link, lines: text.split("\n"), box: number ? view.boxes[Number(number[1])] : undefined};
}
