// The places whose function or module has some text in its name, in any letter case.
import {NONE} from "./profile.js";

/**
 * @typedef {import("./compaction.js").Box} Box
 * @typedef {import("./compaction.js").Boxes} Boxes
 */

export class Search {
    /**
     * @param {import("./profile.js").Profile} profile
     * @param {string} query
     */
    constructor({prefixes, places}, query) {
        const text = query.trim().toLowerCase();
        this.isOn = text !== "";
        /** @type {boolean[]} By prefix. */
        this.matches = [];
        for (const {outer, name, brief} of prefixes) {
            this.matches.push(this.isOn && ((outer !== NONE && this.matches[outer]) ||
                name.toLowerCase().includes(text) || brief.toLowerCase().includes(text)));
        }
        this.places = [...places.prefix.keys()].filter((at) => this.matches[places.prefix[at]]);
        this.functions = new Set(this.places.map((place) => places.prefix[place])).size;
        /** @type {WeakMap<Boxes, Set<Box>>} */
        this.holders = new WeakMap();
    }

    /**
     * "hit" if the box holds a match, "miss" if not, and "" while there is no search.
     * @param {Boxes} boxes
     * @param {Box} box
     */
    verdict(boxes, box) {
        const holders = this.holders.get(boxes) ||
            new Set(this.places.map((place) => boxes.ofPlace[place]));
        this.holders.set(boxes, holders);
        if (!this.isOn) {
            return "";
        }
        return holders.has(box) ? "hit" : "miss";
    }

    /**
     * The matches that lie below no other. Their weights do not overlap.
     * @param {Boxes} functions
     */
    outermost(functions) {
        const found = [];
        for (let at = 0; at < functions.all.length;) {
            const box = functions.all[at], matches = this.matches[box.prefix];
            if (matches) {
                found.push(box);
            }
            at = matches ? box.end : at + 1;
        }
        return found;
    }

    /**
     * Where a match is called from something else, heaviest first.
     * @param {Boxes} functions
     */
    stops(functions) {
        return this.places.map((place) => functions.ofPlace[place])
            .filter(({caller}) => !caller || !this.matches[caller.prefix])
            .sort((a, b) => b.total - a.total || a.index - b.index);
    }
}
