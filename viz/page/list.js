// A short list of which one entry is chosen, by click or by arrow keys.
import {closest, onKeys, withAttributes} from "./dom.js";

export class ChoiceList {
    /**
     * @param {HTMLElement} node
     * @param {(index: number) => void} choose
     */
    constructor(node, choose) {
        this.node = node;
        this.index = -1;
        const go = (/** @type {number} */ index) => {
            if (node.children.length > 0) {
                choose(Math.min(Math.max(index, 0), node.children.length - 1));
            }
        };
        node.addEventListener("click", (event) => {
            const entry = closest(event, ".entry");
            if (entry) {
                go([...node.children].indexOf(entry));
            }
        });
        onKeys(node, {
            "ArrowDown": () => go(this.index + 1),
            "ArrowUp": () => go(this.index - 1),
            "Home": () => go(0),
            "End": () => go(Infinity),
        });
    }

    /** @param {HTMLElement[]} entries */
    fill(entries) {
        this.node.replaceChildren(...entries.map((entry, at) =>
            withAttributes(entry, {role: "option", id: `${this.node.id}-${at}`})));
    }

    /** @param {number} index Or -1 for none. */
    select(index) {
        const entries = [...this.node.children];
        this.index = index;
        entries.forEach((entry, at) => withAttributes(entry, {"aria-selected": at === index}));
        withAttributes(this.node, {"aria-activedescendant": index < 0 ? "" : entries[index].id});
        if (index >= 0) {
            entries[index].scrollIntoView({block: "nearest"});
        }
    }
}
