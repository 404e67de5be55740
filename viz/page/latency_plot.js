// Every request by arrival and latency, as a heat map, with a ring round each that is drawn.
import {svgElement} from "./dom.js";
import {amount, counted} from "./format.js";
import {svgText} from "./svg.js";

export const PLOT_WIDTH = 440, PLOT_HEIGHT = 200;
const PLOT_LEFT = 56, PLOT_TOP = 10, PLOT_AREA_WIDTH = 372, PLOT_AREA_HEIGHT = 166;
const PLOT_INK = "#7a8391", PLOT_CELL = "#3b82e0", PLOT_RING = "#e0701a";

/** @param {number} nanoseconds */
function tickLabel(nanoseconds) {
    return amount(nanoseconds, "nanoseconds").replace(/(\.\d*[1-9])0+ |\.0+ /, "$1 ");
}

/**
 * Round latencies, more finely if the range is small.
 * @param {import("./profile.js").Plot} plot
 */
function latencyTicks({quickest, slowest}) {
    const ratio = slowest / quickest, ticks = [];
    const digits = ratio > 1000 ? [1] : ratio > 100 ? [1, 3] : ratio > 6 ? [1, 2, 5]
        : [1, 1.5, 2, 3, 5, 7];
    for (let power = 1; power <= slowest; power *= 10) {
        ticks.push(...digits.map((digit) => digit * power));
    }
    return ticks.filter((tick) => tick >= quickest && tick <= slowest);
}

/**
 * @param {import("./profile.js").Plot} plot
 * @param {number} latency
 */
function plotY({quickest, slowest}, latency) {
    const height = Math.log(Math.max(latency / quickest, 1)) / Math.log(slowest / quickest);
    return PLOT_TOP + PLOT_AREA_HEIGHT * (1 - height);
}

/** @param {import("./profile.js").Plot} plot */
function drawAxes(plot) {
    const text = {"fill": PLOT_INK, "font-size": 10}, y = PLOT_HEIGHT - 7;
    return [
        ...latencyTicks(plot).flatMap((tick) => [
            svgElement("path", {d: `M${PLOT_LEFT} ${plotY(plot, tick)}h${PLOT_AREA_WIDTH}`,
                stroke: PLOT_INK, opacity: 0.25}),
            svgText(tickLabel(tick),
                {...text, "x": PLOT_LEFT - 8, "y": plotY(plot, tick) + 3, "text-anchor": "end"}),
        ]),
        svgElement("path", {d: `M${PLOT_LEFT} ${PLOT_TOP}v${PLOT_AREA_HEIGHT}h${PLOT_AREA_WIDTH}`,
            stroke: PLOT_INK, fill: "none"}),
        svgText("0", {...text, x: PLOT_LEFT, y}),
        svgText("arrival",
            {...text, y, "x": PLOT_LEFT + PLOT_AREA_WIDTH / 2, "text-anchor": "middle"}),
        svgText(tickLabel(plot.span - 1),
            {...text, y, "x": PLOT_LEFT + PLOT_AREA_WIDTH, "text-anchor": "end"}),
    ];
}

/**
 * @param {import("./profile.js").Plot} plot
 * @param {[number, number][]} cells
 */
function drawCells({columns, rows}, cells) {
    const width = PLOT_AREA_WIDTH / columns, height = PLOT_AREA_HEIGHT / rows;
    const most = cells.reduce((found, [, count]) => Math.max(found, count), 2);
    return cells.map(([cell, count]) => svgElement("rect", {
        width, height, "x": PLOT_LEFT + cell % columns * width,
        "y": PLOT_TOP + (rows - 1 - Math.floor(cell / columns)) * height, "fill": PLOT_CELL,
        "opacity": (0.35 + 0.65 * Math.log(count) / Math.log(most)).toFixed(2),
        "data-tip": counted(count, "request"),
    }));
}

/**
 * @param {import("./profile.js").Plot} plot
 * @param {[number, number][]} cells
 * @param {import("./profile.js").DrawnRequest[]} drawn
 * @param {import("./profile.js").DrawnRequest} selected
 */
export function drawLatencyPlot(plot, cells, drawn, selected) {
    const rings = drawn.map((request) => svgElement("circle", {
        "cx": PLOT_LEFT + PLOT_AREA_WIDTH * request.start / plot.span,
        "cy": plotY(plot, request.latency), "r": 4.5, "stroke": PLOT_RING, "stroke-width": 1.5,
        "fill": PLOT_RING, "fill-opacity": Number(request === selected), "data-request": request.id,
        "data-tip": `Request ${request.id}: ${amount(request.latency, "nanoseconds")}`,
    }));
    const group = svgElement("g", {});
    group.append(...drawAxes(plot), ...drawCells(plot, cells), ...rings);
    return group;
}
