// Package lab builds a small internet out of Linux network namespaces, and runs
// real nodes in it: behind routers, on a LAN, or over a slow line.
//
// No namespace has a way to the real network, so no packet leaves. Each lasts only
// as long as the thread that made it and the processes in it, so a test that is
// killed leaves nothing behind. It needs root, ip and nft.
package lab
