// A request's critical path as rows, each with a bar at the time that it took.
import {element} from "./dom.js";
import {amount, percent} from "./format.js";

/**
 * @param {import("./profile.js").PathRow} row
 * @returns {string[]} Its state, where it was, and what it was.
 */
function describePathRow({steps, state, program, thread, detail, duration, recorder}) {
    const stall = recorder > duration / 10
        ? `the recorder took ${amount(recorder, "nanoseconds")}` : "";
    return [state || `${steps} brief steps`, state ? `${program} t${thread}` : "",
        [stall, detail].filter(Boolean).join("; ")];
}

/** @param {import("./profile.js").DrawnRequest} request */
export function drawCriticalPath({path, latency}) {
    let start = 0;
    return path.map((row) => {
        const [state, place, detail] = describePathRow(row), bar = element("span", "bar");
        bar.style.marginLeft = `${100 * start / latency}%`;
        bar.style.width = `${100 * row.duration / latency}%`;
        start += row.duration;
        const item = element("div", "entry", element("span", "track", bar),
            element("span", "figure", amount(row.duration, "nanoseconds")),
            element("span", "figure", percent(row.duration / (latency || 1))),
            element("span", "state", state), element("span", "place", place),
            element("span", "name", detail));
        item.dataset.state = row.state || "";
        item.dataset.tip = [state, place, detail].filter(Boolean).join(", ");
        item.classList.toggle("long", row.state !== undefined && row.duration >= latency / 5);
        return item;
    });
}
