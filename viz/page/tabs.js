// The pictures, of which one is in sight.
import {byId, hideTip, onKeys, withAttributes} from "./dom.js";

/**
 * @typedef {object} Tab
 * @property {string} key
 * @property {string} focus The id of what gets the keyboard.
 * @property {{toSvg: () => Element}} picture
 * @property {import("./diagram.js").Diagram} [diagram] Where search looks, if not in the tree.
 * @property {() => string[]} commands Those that give it in graphsh.
 * @property {{zoomBy: (steps: number) => void}} [zoom]
 */

export class Tabs {
    /**
     * @param {Map<string, Tab>} all By the ids of their panes.
     * @param {import("./explorer.js").Explorer} explorer
     */
    constructor(all, explorer) {
        this.all = all;
        this.explorer = explorer;
        this.name = "";
        for (const [name, {key}] of all) {
            byId(`show-${name}`).hidden = false;
            byId(`show-${name}`).addEventListener("click", () => this.show(name));
            onKeys(document.body, {[key]: () => this.show(name)});
        }
    }

    get current() {
        return /** @type {Tab} */ (this.all.get(this.name));
    }

    /**
     * The caller has the panes draw.
     * @param {string} name
     */
    turnTo(name) {
        document.body.dataset.tab = this.name = this.all.has(name) ? name : "tree";
        for (const other of this.all.keys()) {
            byId(other).hidden = other !== this.name;
            withAttributes(byId(`show-${other}`), {"aria-pressed": other === this.name});
        }
        hideTip();
        this.focus();
    }

    /** @param {string} name */
    show(name) {
        this.turnTo(name);
        this.explorer.notify();
    }

    focus() {
        byId(this.current.focus).focus();
    }
}
