// A game of your own imports "worldnode".
export * from "../../../../../node/clients/js/src/index.js";
