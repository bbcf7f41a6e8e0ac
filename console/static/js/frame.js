// What every signed-in page runs.

import "./controls.js";
import "./keys.js";
import "./notifications.js";
import "./outcomes.js";
import "./submissions.js";
import "./times.js";
import { root } from "./live.js";

// Unlike a cookie, this is kept from the host's other ports.
localStorage.setItem("root", root);

// The bar wraps on a narrow screen, and what sticks below it needs its height.
const bar = document.querySelector("main > .bar");
new ResizeObserver(() => bar.parentElement.style.setProperty("--bar-height", `${bar.offsetHeight}px`)).observe(bar);
