// What the user has opened, chosen and searched for. Every pane draws from this.
import {patternOf} from "./commands.js";
import {Boxes} from "./compaction.js";
import {Prefixes} from "./profile.js";
import {Search} from "./search.js";

/**
 * @typedef {import("./compaction.js").Box} Box
 * @typedef {{command: string, levels: Uint8Array, level?: number}} Step
 */

// Of more boxes than this, a branch with less than this share starts with its callees hidden.
// Else the light branches would push the heavy ones out of sight.
const MANY_BOXES = 100, LIGHT_SHARE = 0.02;
// A view in which one box has this share to itself tells next to nothing.
const LONE_SHARE = 0.75;

export class Explorer {
    /** @param {import("./profile.js").Profile} profile */
    constructor(profile) {
        this.profile = profile;
        this.prefixes = new Prefixes(profile.prefixes);
        this.weight = profile.weights[0];
        /** @type {Step[]} The commands that lead to the view. */
        this.trail = [this.firstStep()];
        /** @type {Step[][]} Earlier trails, for undo. */
        this.past = [];
        this.boxes = this.compact(this.levels);
        /** @type {Boxes | null} */
        this.knownFunctions = null;
        /** @type {Map<number, boolean>} By a box's place: whether the user hid its callees. */
        this.folds = new Map();
        this.shown = this.unhidden();
        /** A place, so that it outlasts its box. */
        this.selected = this.shown.length ? this.shown[0].place : 0;
        this.search = new Search(profile, "");
        /** @type {(() => void)[]} */
        this.listeners = [];
    }

    get levels() {
        return this.trail[this.trail.length - 1].levels;
    }

    get box() {
        return this.boxes.ofPlace[this.selected];
    }

    /** Each place as a box of its own. */
    get functions() {
        this.knownFunctions = this.knownFunctions || this.compact(null);
        return this.knownFunctions;
    }

    /** The level that is set everywhere, or 0. */
    get evenLevel() {
        return this.trail[this.trail.length - 1].level || 0;
    }

    /**
     * The level with which `compact` gives these, or 0 if none does.
     * @param {Uint8Array} levels
     */
    evenLevelOf(levels) {
        const level = levels.reduce((a, b) => Math.max(a, b), 1);
        return sameLevels(levels, this.stepTo(level).levels) ? level : 0;
    }

    /** @returns {Step} */
    firstStep() {
        const levels = Uint8Array.from(this.profile.places.level);
        const level = this.profile.compacted ? this.evenLevelOf(levels) : this.tellingLevel();
        return level ? this.stepTo(level) : {command: "", levels};
    }

    /** The first level at which no box that could be opened has most of the weight. */
    tellingLevel() {
        for (let level = 1; ; level++) {
            const {all, total} = this.compact(this.stepTo(level).levels);
            if (!all.some((box) => box.expandable && box.self > LONE_SHARE * total)) {
                return level;
            }
        }
    }

    /**
     * @param {number} level
     * @returns {Step}
     */
    stepTo(level) {
        const {graph, places} = this.profile;
        const levels = new Uint8Array(places.prefix.length)
            .map((_, place) => Math.min(level, this.prefixes.level[places.prefix[place]]));
        return {command: `compact ${graph} ${level}`, levels, level};
    }

    /** @param {Uint8Array | null} levels */
    compact(levels) {
        return new Boxes(this.profile.places, this.prefixes, this.weight.self, levels);
    }

    unhidden() {
        const {all} = this.boxes, shown = [];
        for (let at = 0; at < all.length; at = this.isFolded(all[at]) ? all[at].end : at + 1) {
            shown.push(all[at]);
        }
        return shown;
    }

    /** Clears the way to the selection, and has the panes draw. */
    refold() {
        for (let box = this.box && this.box.caller; box; box = box.caller) {
            this.folds.set(box.place, false);
        }
        this.shown = this.unhidden();
        this.notify();
    }

    notify() {
        this.listeners.forEach((listener) => listener());
    }

    /** @param {Step[]} trail */
    go(trail) {
        this.past.push(this.trail);
        this.trail = trail;
        this.boxes = this.compact(this.levels);
    }

    /**
     * @param {Set<Box>} moved
     * @param {number} level
     * @param {string} command
     */
    move(moved, level, command) {
        const {prefix} = this.profile.places;
        const levels = this.levels.map((old, place) => moved.has(this.boxes.ofPlace[place])
            ? Math.min(level, this.prefixes.level[prefix[place]]) : old);
        // A detour that ends where it began needs no commands.
        const earlier = this.trail.findIndex((step) => sameLevels(step.levels, levels));
        this.go(earlier < 0 ? [...this.trail, {command, levels}]
            : this.trail.slice(0, earlier + 1));
    }

    /** @param {Box} box */
    open(box) {
        const command = `expand ${patternOf(this.boxes, box)} ${this.profile.graph}`;
        this.move(new Set([box]), this.boxes.level(box) + 1, command);
    }

    /**
     * Selects the outermost and heaviest of what has become of a box.
     * @param {Box} box
     * @param {Boxes} before Its boxes.
     */
    selectHeir(box, before) {
        const parts = this.boxes.ofPlace.filter((_, place) => before.ofPlace[place] === box);
        this.selected = parts.reduce((a, b) => a.index < b.index ? a : b).place;
        this.folds.set(this.selected, false);
        this.refold();
    }

    /** @param {Box} box */
    expand(box) {
        if (!box.expandable) {
            this.select(box.place);
            return;
        }
        const before = this.boxes;
        this.open(box);
        this.selectHeir(box, before);
    }

    /**
     * @param {Box} box
     * @param {boolean} whole
     */
    collapse(box, whole) {
        const level = this.boxes.level(box) - 1;
        if (level > 0) {
            const command = `collapse ${patternOf(this.boxes, box)} ${this.profile.graph}`;
            this.move(whole ? this.boxes.region(box) : new Set([box]), level,
                whole ? `${command} --whole` : command);
        }
        this.selected = box.place;
        this.refold();
    }

    /** @param {number} level */
    setLevel(level) {
        const {box, boxes} = this;
        this.go([this.stepTo(level)]);
        this.folds.clear();
        this.selectHeir(box, boxes);
    }

    undo() {
        this.trail = this.past.pop() || this.trail;
        this.boxes = this.compact(this.levels);
        this.refold();
    }

    /** @param {import("./profile.js").Weight} weight */
    setWeight(weight) {
        this.weight = weight;
        this.knownFunctions = null;
        this.boxes = this.compact(this.levels);
        this.refold();
    }

    /** @param {Box} box */
    isFolded(box) {
        const chosen = this.folds.get(box.place);
        return box.callees.length > 0 &&
            (chosen === undefined ? this.startsLightBranch(box) : chosen);
    }

    /** @param {Box} box */
    startsLightBranch(box) {
        const {boxes} = this, limit = LIGHT_SHARE * boxes.total;
        return boxes.all.length > MANY_BOXES && box.total < limit &&
            (box.caller || boxes).total >= limit;
    }

    /** @param {Box} box */
    toggleFold(box) {
        if (box.callees.length > 0) {
            this.folds.set(box.place, !this.isFolded(box));
        }
        this.selected = box.place;
        this.refold();
    }

    /** @param {number} place */
    select(place) {
        this.selected = place;
        if (this.shown.includes(this.box)) {
            this.notify();
        } else {
            this.refold();
        }
    }

    /**
     * Selects a place, and opens its box until the name that it shows will do.
     * @param {number} place
     * @param {(prefix: number) => boolean} suffices
     */
    reveal(place, suffices) {
        const undone = this.past.length + 1, whole = this.profile.places.prefix[place];
        this.selected = place;
        while (this.box.prefix !== whole && !suffices(this.box.prefix)) {
            this.open(this.box);
        }
        this.past.splice(undone);
        this.refold();
    }

    /** @param {string} query */
    find(query) {
        this.search = new Search(this.profile, query);
        this.notify();
    }
}

/**
 * @param {Uint8Array} a
 * @param {Uint8Array} b
 */
function sameLevels(a, b) {
    return a.every((level, place) => level === b[place]);
}
