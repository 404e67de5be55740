// A recording's operations and latencies, and one request with its critical path and sequence.
import {drawCriticalPath} from "./critical_path.js";
import {byId, closest, element, hideTip, showTip, svgElement, withAttributes} from "./dom.js";
import {amount, counted, figure} from "./format.js";
import {PLOT_HEIGHT, PLOT_WIDTH, drawLatencyPlot} from "./latency_plot.js";
import {ChoiceList} from "./list.js";
import {svgSheet} from "./svg.js";
import {parseIndex} from "./view_state.js";

/** @typedef {import("./profile.js").DrawnRequest} DrawnRequest */

/**
 * @param {{name: string | null, program: string}} operation
 * @param {string[]} figures
 */
function operationEntry({name, program}, figures) {
    const label = element("span", "label", element("span", "name", name || "unknown protocol"),
        element("span", "outer", program));
    label.dataset.tip = [name, program].filter(Boolean).join(" in ");
    return element("div", "entry", label,
        ...figures.map((text) => element("span", "figure", text)));
}

/**
 * @param {number} nanoseconds
 * @param {string} bounds
 */
function boundedLatency(nanoseconds, bounds) {
    const sign = {"at least ": "≥", "at most ": "≤"}[bounds] || (bounds && "~");
    return sign + amount(nanoseconds, "nanoseconds");
}

export class RequestsPane {
    /**
     * @param {import("./profile.js").Requests} requests
     * @param {import("./profile.js").View[]} views By drawn request.
     * @param {import("./diagram.js").Diagram} diagram
     * @param {import("./explorer.js").Explorer} explorer
     */
    constructor(requests, views, diagram, explorer) {
        this.requests = requests;
        this.views = views;
        this.diagram = diagram;
        /** An index, or -1 for all. */
        this.operation = -1;
        this.request = requests.drawn[0];
        /** @type {{operation?: number, request?: DrawnRequest}} What the document has. */
        this.shown = {};
        this.operations = new ChoiceList(byId("operations"), (index) => {
            this.operation = index - 1;
            const {listed} = this;
            if (!listed.includes(this.request)) {
                this.request = requests.drawn.find((it) => listed.includes(it)) || this.request;
            }
            explorer.notify();
        });
        const choose = (/** @type {DrawnRequest} */ request) => {
            this.request = request;
            explorer.notify();
        };
        this.list = new ChoiceList(byId("drawn"), (index) => choose(this.listed[index]));
        this.path = new ChoiceList(byId("path"), (index) => this.pointAtStep(index));
        byId("plot").addEventListener("click", (event) => {
            const ring = closest(event, "[data-request]");
            choose(this.find(ring && ring.getAttribute("data-request")) || this.request);
        });
        for (const id of ["overview", "path"]) {
            byId(id).addEventListener("mousemove", showOwnTip);
            byId(id).addEventListener("mouseleave", hideTip);
        }
        this.listOperations();
        explorer.listeners.push(() => this.update());
    }

    /** @returns {Record<string, import("./view_state.js").Setting>} */
    get settings() {
        return {
            operation: {
                get: () => this.operation < 0 ? "" : String(this.operation),
                set: (text) => {
                    this.operation = parseIndex(text, this.requests.operations.length);
                },
            },
            request: {
                get: () => String(this.request.id),
                set: (text) => {
                    this.request = this.find(text) || this.requests.drawn[0];
                },
            },
        };
    }

    /** @param {string | null} id */
    find(id) {
        return this.requests.drawn.find((request) => String(request.id) === id);
    }

    /** The drawn requests of the chosen operation, the slowest first. */
    get listed() {
        return this.requests.drawn
            .filter(({operation}) => this.operation < 0 || operation === this.operation)
            .sort((a, b) => b.latency - a.latency);
    }

    get title() {
        const {count, operations} = this.requests;
        const programs = [...new Set(operations.map(({program}) => program))];
        return `${counted(count, "request")} to ${programs.join(", ")}`;
    }

    listOperations() {
        const {count, operations, operation_count: all} = this.requests;
        const note = all > operations.length ? `${operations.length} of ${all} are listed` : "";
        this.operations.fill([
            operationEntry({name: "All", program: note}, [figure(count, "count"), "", "", ""]),
            ...operations.map((it) => operationEntry(it, [figure(it.count, "count"),
                ...[it.p50, it.p99, it.max].map((time) => boundedLatency(time, it.bounds))])),
        ]);
    }

    drawPlot() {
        const {plot, operations} = this.requests, {cells} = operations[this.operation] || plot;
        return drawLatencyPlot(plot, cells, this.listed, this.request);
    }

    update() {
        const {operation, request, listed, shown} = this;
        if (byId("requests").hidden || shown.operation === operation && shown.request === request) {
            return;
        }
        this.shown = {operation, request};
        const {count} = this.requests.operations[operation] || this.requests;
        byId("drawn-count").textContent = `${listed.length} of ${counted(count, "request")}`;
        this.operations.select(operation + 1);
        this.list.fill(listed.map((it) => operationEntry(it,
            [it.reason, `#${it.id}`, boundedLatency(it.latency, it.bounds)])));
        this.list.select(listed.indexOf(request));
        withAttributes(byId("plot"), {viewBox: `0 0 ${PLOT_WIDTH} ${PLOT_HEIGHT}`})
            .replaceChildren(this.drawPlot());
        if (shown.request !== request) {
            this.showRequest();
        }
    }

    showRequest() {
        const {id, caveats} = this.request;
        byId("path-title").textContent = `Critical path of request ${id}`;
        byId("caveats").textContent = caveats;
        this.path.fill(drawCriticalPath(this.request));
        this.path.select(-1);
        this.diagram.show(this.views[this.requests.drawn.indexOf(this.request)]);
    }

    /** @param {number} index A row of the critical path. */
    pointAtStep(index) {
        const step = this.diagram.find(this.request.path[index].invocation);
        this.path.select(index);
        this.diagram.select(step);
    }

    /** The sequence, with the plot under it. */
    toSvg() {
        const sequence = this.diagram.toSvg(), plot = svgElement("g", {});
        const [width, height] = String(sequence.getAttribute("viewBox")).split(" ").slice(2)
            .map(Number);
        withAttributes(plot, {transform: `translate(0 ${height})`}).append(this.drawPlot());
        return svgSheet(Math.max(width, PLOT_WIDTH), height + PLOT_HEIGHT,
            [withAttributes(sequence, {width, height, fill: "black"}), plot]);
    }
}

/** @param {MouseEvent} event */
function showOwnTip(event) {
    const owner = closest(event, "[data-tip]");
    if (owner) {
        showTip([owner.getAttribute("data-tip") || ""], event);
    } else {
        hideTip();
    }
}
