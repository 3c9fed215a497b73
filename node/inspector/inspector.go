// Package inspector is the page in which a developer looks at a node's rooms, and mends them.
// It holds no data: its script is a client of the sidecar protocol like any other.
//
// page/main.js is built from src by `npm run build`, and is committed so that Go alone builds the binary.
package inspector

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"
)

//go:embed page
var page embed.FS

// Serve answers a request for one of the page's files, and reports whether it was one.
func Serve(w http.ResponseWriter, r *http.Request) bool {
	name := "page" + r.URL.Path
	if r.URL.Path == "/" {
		name += "index.html"
	}
	info, err := fs.Stat(page, name)
	if err != nil || info.IsDir() || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	w.Header().Set("Content-Security-Policy", strings.Join([]string{
		"default-src 'self'", "img-src 'self' data:", "connect-src 'self' ws://" + r.Host, "base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'",
	}, "; "))
	// A page that opened this one keeps no handle on it, with which it could reload it or send it elsewhere.
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-cache")
	if kind, known := types[name[strings.LastIndexByte(name, '.')+1:]]; known {
		w.Header().Set("Content-Type", kind)
	}
	http.ServeFileFS(w, r, page, name)
	return true
}

// types does not depend on the system's own table, which on Windows can call a script plain text.
var types = map[string]string{"html": "text/html; charset=utf-8", "js": "text/javascript; charset=utf-8", "css": "text/css; charset=utf-8", "svg": "image/svg+xml"}
