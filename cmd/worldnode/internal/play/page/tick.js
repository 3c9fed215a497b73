// A hidden tab's own timers are slowed, but a worker's are not. So the simulator's bots keep moving behind another tab.
setInterval(() => postMessage(0), 1000 / 30);
