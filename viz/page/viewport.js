// A scrolling window on content of any size, of which only the visible part is ever drawn.
import {element} from "./dom.js";

// Browsers lay out nothing much larger. Past it, a pixel of scrolling covers more of the content.
const MAX_EXTENT = 8e6;

export class Viewport {
    /**
     * @param {HTMLElement} node
     * @param {() => void} draw Fills `layer`, whose corner is the content's (x, y).
     */
    constructor(node, draw) {
        this.node = node;
        this.layer = element("div", "layer");
        this.spacer = element("div", "spacer", this.layer);
        this.x = this.y = this.width = this.height = 0;
        this.extentX = this.extentY = 0;
        /** The scroll position that x and y stand for. */
        this.left = this.top = 0;
        node.append(this.spacer);
        node.addEventListener("scroll", () => {
            if (node.scrollLeft !== this.left || node.scrollTop !== this.top) {
                this.left = node.scrollLeft;
                this.top = node.scrollTop;
                this.x = this.left * stretch(this.extentX, this.width);
                this.y = this.top * stretch(this.extentY, this.height);
                draw();
            }
        });
    }

    /**
     * @param {number} width
     * @param {number} height
     */
    setExtent(width, height) {
        if (width === this.extentX && height === this.extentY &&
            this.width === this.node.clientWidth && this.height === this.node.clientHeight &&
            this.left === this.node.scrollLeft && this.top === this.node.scrollTop) {
            return;
        }
        this.extentX = width;
        this.extentY = height;
        this.layer.style.width = this.layer.style.height = "0";
        this.spacer.style.width = `${Math.min(width, MAX_EXTENT)}px`;
        this.spacer.style.height = `${Math.min(height, MAX_EXTENT)}px`;
        this.width = this.node.clientWidth;
        this.height = this.node.clientHeight;
        this.layer.style.width = `${this.width}px`;
        this.layer.style.height = `${this.height}px`;
        this.scrollTo(this.x, this.y);
    }

    /**
     * @param {number} x
     * @param {number} y
     */
    scrollTo(x, y) {
        this.x = Math.max(Math.min(x, this.extentX - this.width), 0);
        this.y = Math.max(Math.min(y, this.extentY - this.height), 0);
        this.node.scrollTo(this.x / stretch(this.extentX, this.width),
            this.y / stretch(this.extentY, this.height));
        this.left = this.node.scrollLeft;
        this.top = this.node.scrollTop;
    }

    /** @param {{x: number, y: number, width: number, height: number}} area */
    reveal({x, y, width, height}) {
        this.scrollTo(approach(this.x, this.width, x, width),
            approach(this.y, this.height, y, height));
    }
}

/**
 * @param {number} extent
 * @param {number} size
 */
function stretch(extent, size) {
    return extent > MAX_EXTENT ? (extent - size) / (MAX_EXTENT - size) : 1;
}

/**
 * Where a window must start to hold a span: as near as it can be or, from afar, with room around.
 * @param {number} start
 * @param {number} size
 * @param {number} from
 * @param {number} length
 */
function approach(start, size, from, length) {
    const near = Math.min(Math.max(start, from + length - size), from);
    return Math.abs(near - start) > size / 2 ? from - Math.max(size - length, 0) / 3 : near;
}
