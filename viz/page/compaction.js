// Places merged into boxes, as graphsh/compaction/ does it. A test holds the two together.
import {NONE} from "./profile.js";

/**
 * @typedef {object} Box
 * @property {Box | null} caller
 * @property {Box[]} callees Heaviest first.
 * @property {number} prefix
 * @property {number} place That of its lowest invocation.
 * @property {number} depth
 * @property {number} index In depth-first order.
 * @property {number} end The boxes below it are those after it, up to here.
 * @property {number} rank Among its siblings.
 * @property {number} self
 * @property {number} total
 * @property {number} invocations
 * @property {number} edge
 * @property {boolean} expandable
 */

export class Boxes {
    /**
     * @param {import("./profile.js").Places} places
     * @param {import("./profile.js").Prefixes} prefixes
     * @param {number[]} self The weight of each place.
     * @param {Uint8Array | null} levels By place. With null, each place is a box of its own.
     */
    constructor(places, prefixes, self, levels) {
        this.places = places;
        this.prefixes = prefixes;
        /** @type {Box[]} */
        this.roots = [];
        /** @type {Box[]} */
        this.ofPlace = [];
        /** @type {Box[]} Depth first. */
        this.all = [];
        this.total = 0;
        this.depth = 0;
        const made = this.merge(self, levels);
        for (const box of made.reverse()) {
            box.total += box.self;
            (box.caller || this).total += box.total;
        }
        this.arrange();
    }

    /**
     * @param {number[]} self
     * @param {Uint8Array | null} levels
     * @returns {Box[]} Callers first.
     */
    merge(self, levels) {
        const {places, prefixes} = this;
        /** @type {Box[]} */
        const made = [];
        /** @type {Map<number, Box>} */
        const known = new Map();
        places.prefix.forEach((whole, place) => {
            const caller = this.ofPlace[places.caller[place]] || null;
            const prefix = levels ? prefixes.cut(whole, levels[place]) : whole;
            const key = this.key(caller, prefix);
            let box = levels && caller && caller.prefix === prefix ? caller : known.get(key);
            if (!box) {
                box = {caller, callees: [], prefix, place, depth: caller ? caller.depth + 1 : 0,
                    index: made.length, end: 0, rank: 0, self: 0, total: 0, invocations: 0,
                    edge: 0, expandable: false};
                made.push(box);
                known.set(key, box);
                this.siblings(box).push(box);
            }
            box.place = places.first[place] < places.first[box.place] ? place : box.place;
            box.self += self[place];
            box.invocations += places.invocations[place];
            box.edge |= box === caller ? 0 : places.edge[place];
            box.expandable = box.expandable || prefix !== whole;
            this.ofPlace.push(box);
        });
        return made;
    }

    /**
     * @param {Box | null} caller
     * @param {number} prefix
     */
    key(caller, prefix) {
        return (caller ? caller.index : NONE) * this.prefixes.list.length + prefix;
    }

    arrange() {
        /** @type {Box[]} */
        const waiting = [];
        const line = (/** @type {Box[]} */ boxes) => {
            boxes.sort((a, b) => b.total - a.total || this.id(a) - this.id(b));
            for (let rank = boxes.length; rank-- > 0;) {
                boxes[rank].rank = rank;
                waiting.push(boxes[rank]);
            }
        };
        line(this.roots);
        for (let box = waiting.pop(); box; box = waiting.pop()) {
            box.index = this.all.length;
            this.all.push(box);
            this.depth = Math.max(this.depth, box.depth + 1);
            line(box.callees);
        }
        for (let index = this.all.length; index-- > 0;) {
            const box = this.all[index];
            box.end = box.callees.length ? box.callees[box.callees.length - 1].end : index + 1;
        }
    }

    /** @param {Box} box */
    id(box) {
        return this.places.first[box.place];
    }

    /** @param {Box} box */
    level(box) {
        return this.prefixes.level[box.prefix];
    }

    /** @param {Box} box */
    share(box) {
        return this.total ? box.total / this.total : 0;
    }

    /**
     * With the box itself.
     * @param {Box} box
     */
    siblings(box) {
        return box.caller ? box.caller.callees : this.roots;
    }

    /**
     * The boxes that `collapse --whole` shuts together with this one.
     * @param {Box} box Not at level 1.
     */
    region(box) {
        const {outer} = this.prefixes.list[box.prefix], level = this.level(box) - 1;
        const belongs = (/** @type {Box} */ it) => this.prefixes.cut(it.prefix, level) === outer;
        let top = box;
        while (top.caller && belongs(top.caller)) {
            top = top.caller;
        }
        // A set's iteration takes in what is added on the way.
        const region = new Set(this.siblings(top).filter(belongs));
        for (const member of region) {
            member.callees.filter(belongs).forEach((callee) => region.add(callee));
        }
        return region;
    }
}
