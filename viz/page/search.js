// The places whose function, module or lock has some text in its name, in any letter case.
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
    constructor({prefixes, places, locks}, query) {
        const text = this.text = query.trim().toLowerCase();
        this.isOn = text !== "";
        /** @type {boolean[]} By prefix. */
        this.matches = [];
        for (const {outer, name, brief} of prefixes) {
            this.matches.push(this.isOn && ((outer !== NONE && this.matches[outer]) ||
                name.toLowerCase().includes(text) || brief.toLowerCase().includes(text)));
        }
        const named = [...places.prefix.keys()].filter((at) => this.matches[places.prefix[at]]);
        const found = locks.filter(({name}) => this.isOn && name.toLowerCase().includes(text));
        this.functions = new Set(named.map((place) => places.prefix[place])).size;
        this.locks = found.length;
        this.places = [...new Set([...named, ...found.flatMap((lock) => lock.places)])];
        /** @type {WeakMap<Boxes, {hits: Set<Box>, above: Set<Box>}>} */
        this.known = new WeakMap();
    }

    /**
     * The boxes that hold a match, and those that have one below them.
     * @param {Boxes} boxes
     */
    holders(boxes) {
        let holders = this.known.get(boxes);
        if (!holders) {
            const hits = new Set(this.places.map((place) => boxes.ofPlace[place]));
            this.known.set(boxes, holders = {hits, above: new Set()});
            for (const hit of hits) {
                for (let box = hit.caller; box && !holders.above.has(box); box = box.caller) {
                    holders.above.add(box);
                }
            }
        }
        return holders;
    }

    /**
     * "hit" if the box holds a match, "miss" if not, and "" while there is no search.
     * @param {Boxes} boxes
     * @param {Box} box
     */
    verdict(boxes, box) {
        if (!this.isOn) {
            return "";
        }
        return this.holders(boxes).hits.has(box) ? "hit" : "miss";
    }

    /**
     * The matching functions that lie below no other. Their weights do not overlap.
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
