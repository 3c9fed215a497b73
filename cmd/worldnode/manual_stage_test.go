package main

import (
	"os"
	"path/filepath"
)

// stages prepare what each page takes for granted.
var stages = map[string]func(*reader){
	"docs/guides/backups.md": func(r *reader) {
		r.runs("worldnode host --room Castle --data ./elsewhere")
		r.runs("worldnode join wn1…")
	},
	"docs/reference/bench.md": func(r *reader) { r.runs("worldnode host --room Castle") },
	"docs/guides/hosting.md":  func(r *reader) { r.runs("worldnode host --room Arena --data ./elsewhere") },
	"docs/guides/blobs.md": func(r *reader) {
		r.runs("worldnode host --room Castle")
		r.runs("worldnode join wn1… --data ./friend")
		r.writes("tree.glb", "a tree")
	},
	"docs/guides/import.md": func(r *reader) {
		r.writes("level1.tmx", `<map width="1" height="1" tilewidth="16" tileheight="16"><layer name="Walls"><data encoding="csv">1</data></layer></map>`)
	},
	"docs/guides/long-lived.md": func(r *reader) { r.runs("worldnode host --room Castle") },
	"docs/guides/inspector.md":  func(r *reader) { r.runs("worldnode run") },
	"docs/guides/network.md":    func(r *reader) { r.runs("worldnode relay --data ./server") },
	"docs/guides/repair.md": func(r *reader) {
		r.runs("worldnode set state:door open")
		table := r.finds("store", "*.sst")
		r.writes(table, "rot"+readFile(r.t, table)[3:])
	},
	"docs/guides/roles.md": func(r *reader) {
		r.runs("worldnode host --room Castle")
		r.runs("worldnode join wn1… --data ./mason --name Mason")
		r.runs("worldnode join wn1… --data ./tiler --name Tiler")
		r.runs("worldnode join wn1… --data ./laptop --name Tiler-laptop")
		r.runs("worldnode join wn1… --data ./vandal --name Vandal")
	},
	"docs/guides/routes.md": func(r *reader) { r.writes("routes.toml", r.page.blocks[0].text) },
	"docs/guides/saves.md": func(r *reader) {
		r.runs("worldnode host --room Castle")
		r.runs("worldnode save create castle")
		r.writes("castle.wnsave", readFile(r.t, r.finds("saves", "*", "castle.wnsave")))
	},
	"docs/reference/security.md": func(r *reader) {
		r.runs("worldnode host --room Castle")
		r.runs("worldnode join wn1… --data ./vandal --name Vandal")
	},
}

const (
	needsRoot = "it needs root, and changes the system"
	benchmark = "a benchmark, which takes minutes and an idle machine"
	longRun   = "a long run of a test that the suite runs briefly"
	byDotnet  = "it needs the .NET SDK; a test in testnet/internal/release follows the guide"
	byNPM     = "it needs Node; node/clients/js/test/package.test.js follows the guide"
)

// cannotRun gives the reason for each command that a page shows and the test does not run. What it names is still checked.
var cannotRun = map[string]string{
	"go install ./cmd/worldnode": "it would link again the program that this test runs",
	"go test ./...":              "it is running",

	"docker build -t worldnode .":       "it needs a Docker engine",
	"docker exec host worldnode invite": "it needs a Docker engine",
	"docker run -d --name host --restart unless-stopped -v worldnode:/data -p 4001:4001 -p 4001:4001/udp worldnode host --room Castle --announce game.example.org": "it needs a Docker engine",

	"worldnode doctor": "the answer shown needs a router and a relay beyond it, as in testnet/internal/lab",
	"worldnode relay --announce relay.example.org": "it needs a public address",

	"sudo useradd --system --user-group --home-dir /var/lib/worldnode --shell /usr/sbin/nologin worldnode": needsRoot,
	"sudo install worldnode /usr/local/bin/":                                           needsRoot,
	"sudo install -D -m 640 -g worldnode worldnode.toml /etc/worldnode/worldnode.toml": needsRoot,
	"sudo install -m 644 worldnode.service /etc/systemd/system/":                       needsRoot,
	"sudo systemctl enable --now worldnode":                                            needsRoot,
	"sudo -u worldnode worldnode invite --config /etc/worldnode/worldnode.toml":        needsRoot,
	`journalctl -u worldnode -o cat | jq -R 'fromjson? | select(.level != "INFO")'`:    "it needs the installed service",
	"go tool pprof http://127.0.0.1:9410/debug/pprof/heap":                             "it is interactive, and needs a host on a fixed port",

	"dotnet new console": byDotnet,
	"dotnet add package Worldnode --prerelease --source path/to/release": byDotnet,
	"dotnet run": byDotnet,

	"npm ci && npm run build:client && npm pack ./node/clients/js": byNPM,
	"npm init -y": byNPM,
	"npm install path/to/worldnode-VERSION.tgz": byNPM,
	"node game.mjs":    byNPM,
	"node players.mjs": byNPM,
	"npx esbuild --servedir=. --serve=127.0.0.1:8000": byNPM,

	"go test ./testnet/internal/sim/logs -run TestHistories -v -histories 10000 -timeout 1h":           longRun,
	"go test ./testnet/internal/sim/checkpoints -run TestHistories -v -histories 1000":                 longRun,
	"go test ./testnet/internal/sim/rooms -run TestLastingHistories -v -histories 1000":                longRun,
	"go test ./testnet/internal/sim/rooms -run TestMovingHistories -v -histories 1000":                 longRun,
	"go test -tags mutation ./testnet/internal/sim/rooms -run TakenOut -v":                             longRun,
	"go test ./testnet/internal/sim/rooms -run TestHistories -v -seed 400 -histories 2500 -timeout 1h": longRun,
	"go test ./testnet/internal/sim/rooms -run TestSharedHistories -v -histories 1000000 -timeout 4h":  longRun,
	"go test ./testnet -v -timeout 0 -run TestBank -bank 27 -seed 2":                                   longRun,
	"go test ./testnet/internal/chaos -v -timeout 0 -tags mutation -run TakenOut":                      longRun,
	"go test ./testnet -v -timeout 0 -run TestChaos -faults 2000 -seed 3":                              longRun,
	"go test ./testnet/internal/lab -v -run 'EveryPair|TwentyPairs' -homes":                            longRun,
	"go test ./testnet -v -timeout 0 -run TestPowerCuts -cuts 200 -seed 1":                             longRun,
	"go test ./testnet -v -timeout 0 -run TestSoak -soak 30m":                                          "it takes half an hour",

	"go -C testnet/compare run . -systems worldnode,nats -only '^(decision|contended|adds|counters|dig|cells)$'": benchmark,

	"go -C testnet/compare run . -node NODE22":                                                benchmark,
	"go test ./testnet/internal/lab -run '^$' -bench 'PoorLine|Crowd' -benchtime 1x -count 3": benchmark,
	"go test ./testnet -run '^$' -bench . -benchtime 1x -count 3":                             benchmark,
	"go test ./state/collision ./node/internal/interest -run '^$' -bench . -cpu 1":            benchmark,
	"go -C testnet/compare run . -systems worldnode -cache DIR -only '^(year|stalls$|save$)'": benchmark,
	"go test ./state/value -run '^$' -bench .":                                                benchmark,
	"go test ./state ./roles ./routes -run '^$' -bench . -count 5":                            benchmark,
}

// writes makes a file, in the reader's folder unless the path is absolute.
func (r *reader) writes(path, text string) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.dir, path)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// finds returns the first file in the default data folder that fits a pattern.
func (r *reader) finds(pattern ...string) string {
	data := decode[statusReport](r.t, r.command([]string{"status", "--json"}).exits(exitOK).stdout.String()).Data
	found, err := filepath.Glob(filepath.Join(data, filepath.Join(pattern...)))
	if err != nil || len(found) == 0 {
		r.t.Fatalf("%s has no %q (%v)", data, pattern, err)
	}
	return found[0]
}
