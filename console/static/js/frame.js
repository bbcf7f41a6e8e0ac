// What every signed-in page runs.

import "./controls.js";
import "./keys.js";
import "./notifications.js";
import "./submissions.js";
import "./times.js";
import { root } from "./live.js";

// Unlike a cookie, this is kept from the host's other ports.
localStorage.setItem("root", root);
