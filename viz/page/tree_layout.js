// Places boxes in rows by depth. The heaviest callee is right below its caller, so that the hottest
// path is the left edge, and the rest are packed as far left as their rows allow.

/**
 * @typedef {import("./compaction.js").Box} Box
 */

export const BOX_HEIGHT = 40, ROW_PITCH = 62, MARGIN = 18;
const BOX_GAP = 12;

export class TreeLayout {
    /**
     * @param {Box[]} shown Depth first.
     * @param {number} count Of all boxes, shown or not.
     * @param {(box: Box) => number} measure Gives a width.
     */
    constructor(shown, count, measure) {
        this.shown = shown;
        this.x = new Float64Array(count);
        this.widths = new Float64Array(count);
        /** @type {Box[][]} Each from left to right. */
        this.rows = [];
        this.width = 0;
        // Depth-first order is a series of chains, each from some box down its first callees.
        for (let start = 0, end = 1; start < shown.length; start = end++) {
            while (end < shown.length && shown[end].caller === shown[end - 1]) {
                end++;
            }
            this.placeChain(shown.slice(start, end), measure);
        }
        this.height = this.rows.length * ROW_PITCH + MARGIN;
    }

    /**
     * @param {Box[]} chain
     * @param {(box: Box) => number} measure
     */
    placeChain(chain, measure) {
        let x = MARGIN;
        for (const {depth} of chain) {
            const row = this.rows[depth] = this.rows[depth] || [];
            x = row.length ? Math.max(x, this.right(row[row.length - 1]) + BOX_GAP) : x;
        }
        for (const box of chain) {
            this.x[box.index] = x;
            this.widths[box.index] = measure(box);
            this.rows[box.depth].push(box);
            this.width = Math.max(this.width, this.right(box) + MARGIN);
        }
    }

    /** @param {Box} box */
    right(box) {
        return this.x[box.index] + this.widths[box.index];
    }

    /** @param {Box} box */
    top(box) {
        return MARGIN + box.depth * ROW_PITCH;
    }

    /**
     * The position in a row of the first box that ends past x.
     * @param {Box[]} row
     * @param {number} x
     */
    firstPast(row, x) {
        let low = 0;
        for (let high = row.length; low < high;) {
            const middle = (low + high) >> 1;
            [low, high] = this.right(row[middle]) > x ? [low, middle] : [middle + 1, high];
        }
        return low;
    }

    /**
     * @param {Box} box
     * @param {number} step 1 for the box to its right, -1 to its left.
     */
    beside(box, step) {
        const row = this.rows[box.depth];
        return row[this.firstPast(row, this.x[box.index]) + step];
    }
}
