// The picture that Graphviz drew, with details on hover and by keyboard.
import {byId, closest, hideTip, onKeys, setLines, showTip} from "./dom.js";

const XLINK = "http://www.w3.org/1999/xlink";

export class Diagram {
    /**
     * @param {HTMLElement} node
     * @param {import("./profile.js").View} view
     * @param {(place: number) => void} visit Shows a step's place in the tree.
     */
    constructor(node, view, visit) {
        const parsed = new DOMParser().parseFromString(view.svg || "", "image/svg+xml");
        const svg = parsed.documentElement;
        /** @type {Map<Element, {lines: string[], place: number | undefined}>} */
        this.details = new Map();
        for (const link of svg.querySelectorAll("a")) {
            this.adopt(link, view);
        }
        svg.querySelectorAll("title").forEach((title) => title.remove());
        node.append(svg);
        /** @type {Element | null} */
        this.current = null;

        const follow = (/** @type {Element | null} */ link) => {
            const details = link && this.details.get(link);
            if (details && details.place !== undefined) {
                visit(details.place);
            }
        };
        node.addEventListener("mousemove", (event) => {
            const link = closest(event, "a"), details = link && this.details.get(link);
            if (details) {
                showTip(details.lines, event);
            } else {
                hideTip();
            }
        });
        node.addEventListener("mouseleave", hideTip);
        node.addEventListener("blur", hideTip);
        node.addEventListener("click", (event) => follow(closest(event, "a")));
        onKeys(node, {
            "ArrowDown": () => this.step(1),
            "ArrowUp": () => this.step(-1),
            "Enter": () => follow(this.current),
        });
    }

    /**
     * Takes over a tooltip from the browser, which would be slow to show it.
     * @param {Element} link
     * @param {import("./profile.js").View} view
     */
    adopt(link, view) {
        const text = (link.getAttributeNS(XLINK, "title") || "").trim();
        link.removeAttributeNS(XLINK, "title");
        const title = (link.closest(".node") || link).querySelector("title");
        const number = /^b(\d+)$/.exec(title && title.textContent || "");
        const place = number ? view.boxes[Number(number[1])].place : undefined;
        if (text) {
            this.details.set(link, {lines: text.split("\n"), place});
        }
        link.classList.toggle("detailed", text !== "");
        link.classList.toggle("step", Boolean(text && number));
        link.classList.toggle("placed", place !== undefined);
    }

    /** @param {(place: number) => boolean} matches */
    mark(matches) {
        for (const [link, {place}] of this.details) {
            link.classList.toggle("hit", place !== undefined && matches(place));
        }
    }

    /** @param {number} by 1 for the next box down the page, -1 for the one before. */
    step(by) {
        const steps = [...this.details].filter(([link]) => link.classList.contains("step"))
            .map(([link, {lines}]) => ({link, lines, top: link.getBoundingClientRect().top}))
            .sort((a, b) => a.top - b.top);
        const next = steps[steps.findIndex(({link}) => link === this.current) + by];
        if (!next) {
            return;
        }
        steps.forEach(({link}) => link.classList.toggle("current", link === next.link));
        this.current = next.link;
        next.link.scrollIntoView({block: "nearest", inline: "nearest"});
        const {left, bottom} = next.link.getBoundingClientRect();
        showTip(next.lines, {clientX: left, clientY: bottom});
        setLines(byId("details"), next.lines);
    }
}
