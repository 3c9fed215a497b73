package sidecar

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
)

// inn is a host with one room for guests. A client's address is what its header X-From says.
type inn struct {
	t      *testing.T
	node   *node.Node
	server *GuestServer
	room   *node.Room
	invite string
	addr   string
	log    lockedBuffer
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func openInn(t *testing.T, pingInterval time.Duration) *inn {
	t.Helper()
	t.Parallel()
	in := &inn{t: t}
	log := slog.New(slog.NewTextHandler(&in.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	in.node = openNode(t, node.Options{Name: "host", Dedicated: true, Logger: log})
	in.room, in.invite = in.newRoom("Inn")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	in.addr = listener.Addr().String()
	in.server, err = startGuests(in.node, GuestOptions{
		Listener: listener, Logger: log,
		Page: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the page") }),
		Wrap: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if from := r.Header.Get("X-From"); from != "" {
					r.RemoteAddr = from
				}
				next.ServeHTTP(w, r)
			})
		},
	}, pingInterval)
	check(t, err)
	t.Cleanup(func() { check(t, in.server.Close()) })
	return in
}

func (in *inn) newRoom(name string) (_ *node.Room, invite string) {
	room, err := in.node.CreateRoom(name, node.RoomOptions{})
	check(in.t, err)
	invite, _, err = room.Invite(in.t.Context(), node.InviteOptions{})
	check(in.t, err)
	return room, invite
}

func (in *inn) knock(from string) *client {
	in.t.Helper()
	return dial(in.t, "ws://"+in.addr+APIPath, websocket.MessageText, &websocket.DialOptions{HTTPHeader: http.Header{"X-From": {from}, "Origin": {"https://game.example"}}})
}

type visitor struct {
	*client
	member, credential string
}

func (in *inn) greet(from string, params obj) visitor {
	in.t.Helper()
	c := in.knock(from)
	params["protocol"] = 1
	result := c.call("hello", params)
	return visitor{c, result["member"].(string), result["guest"].(string)}
}

func (in *inn) enter() visitor {
	in.t.Helper()
	v := in.greet("", obj{"invite": in.invite})
	v.call("room.enter", nil)
	return v
}

func (in *inn) refuses(from string, params obj, reason, saying string) {
	in.t.Helper()
	c := in.knock(from)
	params["protocol"] = 1
	c.refused("hello", params, reason, saying)
	c.wantClose(websocket.StatusPolicyViolation, reason)
}

func (in *inn) online(member string) bool {
	m, err := in.room.Member(member)
	check(in.t, err)
	return m.Online
}

func (in *inn) request(credential, method, path, body string, headers ...string) answer {
	in.t.Helper()
	req, err := http.NewRequestWithContext(in.t.Context(), method, "http://"+in.addr+path, strings.NewReader(body))
	check(in.t, err)
	req.Close = true
	req.Header.Set("Authorization", "Bearer "+credential)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	check(in.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(in.t, err)
	return answer{t: in.t, Response: resp, body: string(text)}
}

// dismissed reads up to the error that ends the connection.
func (c *client) dismissed(reason, saying string) {
	c.t.Helper()
	wantError(c.t, c.reply("null"), reason, saying)
	c.wantClose(websocket.StatusPolicyViolation, reason)
}

func TestAGuestIsAdmittedByAnInviteAndReturnsByItsCredential(t *testing.T) {
	in := openInn(t, pingInterval)
	gil := in.greet("", obj{"invite": "Join us: " + in.invite, "name": " Gil "})
	gil.refused("get", obj{"key": "state:a"}, "no_room", "no room")
	gil.want("room.enter", nil, obj{"room": in.room.ID(), "name": "Inn", "role": "peer", "map": "default"})
	gil.want("set", obj{"key": "state:a", "value": 1}, obj{"channel": "durable"})
	same(t, gil.call("get", obj{"key": "state:a"})["writer"], gil.member)
	status := gil.call("room.status", nil)
	same(t, []any{status["role"], status["peers"], status["simulator"]}, []any{"peer", []string{in.node.ID()}, gil.member})

	in.knock("").want("hello", obj{"protocol": 1, "guest": gil.credential, "name": "Gilbert"}, obj{"member": gil.member, "guest": gil.credential, "room": in.room.ID(), "protocol": 1})
	row := gil.call("member.list", nil)["members"].([]any)[1].(obj)
	same(t, []any{row["name"], row["guest_of"], row["online"]}, []any{"Gilbert", in.node.ID(), true})

	// With both, the credential counts unless it is unknown or for another room.
	_, elsewhere := in.newRoom("Elsewhere")
	forged := gil.credential[:len(gil.credential)-9] + "aaaaaaaaa"
	same(t, in.greet("", obj{"guest": gil.credential, "invite": in.invite}).member, gil.member)
	same(t, in.greet("", obj{"guest": gil.credential, "invite": elsewhere}).call("room.enter", nil)["name"], "Elsewhere")
	same(t, in.greet("", obj{"guest": forged, "invite": in.invite}).member == gil.member, false)

	once, _, err := in.room.Invite(t.Context(), node.InviteOptions{Uses: 1, Role: routes.ReadOnly})
	check(t, err)
	in.refuses("", obj{"invite": once, "name": "two\nlines"}, "invalid", "one line")
	same(t, in.greet("", obj{"invite": once}).call("room.enter", nil)["role"], "read-only")
	in.refuses("", obj{"invite": once}, "invite_spent", "used up")
	in.refuses("", obj{"guest": forged}, "unauthorized", "does not know")
	in.refuses("", obj{"guest": "x"}, "unauthorized", "not a guest's credential")
	in.refuses("", obj{"token": "x"}, "unauthorized", "for guests")
	in.refuses("", obj{"invite": 7}, "invalid", "must be text")
	in.refuses("", obj{"invite": in.invite[:40]}, "invalid", "cut short")
	check(t, in.node.Leave("Elsewhere", node.LeaveOptions{}))
	in.refuses("", obj{"invite": elsewhere}, "not_found", "not in the room")

	// Neither kind of secret works at the other's port.
	own := serve(t, in.node, Options{})
	open(t, own, websocket.MessageText).refused("hello", obj{"protocol": 1, "guest": gil.credential, "token": gil.credential, "invite": in.invite}, "unauthorized", "token")
	in.request(own.Info().Token, "GET", "/v1/rooms/Inn/maps/m/chunks", "").refuses(401, "unauthorized", "credential")

	_, err = in.room.Ban(t.Context(), "Gilbert")
	check(t, err)
	gil.dismissed("banned", "banned")
	in.refuses("", obj{"guest": gil.credential, "invite": in.invite}, "banned", "banned")
	in.request(gil.credential, "GET", "/v1/rooms/Inn/maps/m/chunks", "").refuses(403, "banned", "banned")

	check(t, in.server.Close())
	check(t, in.node.Close())
	secret := []byte(gil.credential[len(gil.credential)-20:])
	if bytes.Contains(in.log.Bytes(), secret) || strings.Contains(in.log.String(), in.invite) || !strings.Contains(in.log.String(), gil.member) {
		t.Errorf("the log should name the guest, and have neither its credential nor the invite:\n%s", &in.log.Buffer)
	}
	check(t, filepath.WalkDir(in.node.Dir(), func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); err == nil && bytes.Contains(content, secret) {
			t.Errorf("%s has the credential", entry.Name())
		}
		return err
	}))
}

// openCalls has a call of each method that is open to guests, in an order in which they succeed. A method that has no row here must be closed.
var openCalls = []struct {
	method string
	params obj
	reason string // of the refusal that it gets all the same
}{
	{"room.enter", obj{"room": "inn"}, ""}, {"map.enter", obj{"map": "cave"}, ""}, {"room.synced", obj{"catch_up": true}, ""},
	{"room.status", nil, ""}, {"room.routes", nil, ""}, {"room.clock", nil, ""}, {"member.list", nil, ""}, {"authority.list", nil, ""},
	{"set", obj{"key": "loose", "value": 1}, ""}, {"promote", obj{"key": "loose"}, ""}, {"demote", obj{"key": "loose"}, ""}, {"erase", obj{"key": "loose"}, ""},
	{"add", obj{"key": "state:n", "amount": 1, "max": 5}, ""}, {"batch", obj{"writes": []obj{{"key": "state:b", "value": 1}}}, ""},
	{"get", obj{"key": "state:n"}, ""}, {"list", obj{"prefix": ""}, ""}, {"history", obj{"key": "state:n"}, ""}, {"next_page", obj{"next": "x"}, "not_found"},
	{"can_write", obj{"key": "state:n"}, ""}, {"erase_prefix", obj{"prefix": "state:b"}, ""},
	{"watch", obj{"prefix": "none:"}, ""}, {"unwatch", obj{"watch": 1}, ""}, {"realtime.focus", obj{"position": []int{0, 0, 0}, "radius": 1}, ""},
	{"cells.set", obj{"cells": []obj{{"at": []int{0, 0, 0}, "tile": nil}}}, ""}, {"cells.get", obj{"at": [][]int{{0, 0, 0}}}, ""},
	{"claim", obj{"name": "sword"}, ""}, {"claim.list", nil, ""}, {"release", obj{"name": "sword"}, ""},
	{"message.send", obj{"to": "room"}, ""}, {"message.request", obj{"to": "room"}, "unreachable"}, {"message.reply", obj{"request": 1}, "not_found"},
	{"collision.point", obj{"at": []int{0, 0, 0}}, ""}, {"collision.overlap", obj{"at": []int{0, 0, 0}, "radius": 1}, ""},
	{"collision.raycast", obj{"from": []int{0, 9, 0}, "to": []int{0, 0, 0}}, ""},
	{"collision.sweep", obj{"from": []int{0, 9, 0}, "to": []int{0, 0, 0}, "radius": 1}, ""},
	{"collision.slide", obj{"from": []int{0, 9, 0}, "to": []int{0, 0, 0}, "radius": 1}, ""},
	{"collision.query", obj{"queries": []obj{{"kind": "point", "at": []int{0, 0, 0}}}}, ""}, {"blob.status", obj{"cid": blob.Hash(nil).String()}, ""},
	{"stream.focus", obj{"position": []int{0, 0, 0}, "near": 1, "far": 1}, ""}, {"stream.status", nil, ""},
	{"entity.list", nil, ""}, {"entity.touch", obj{"entity": 1}, "not_found"}, {"stream.stop", nil, ""},
	{"node.set_name", obj{"name": "Gil"}, ""}, {"node.set_willing", obj{"willing": false}, ""},
}

func TestAGuestCanCallOnlyWhatIsListedAndOnlyInItsRoom(t *testing.T) {
	in := openInn(t, pingInterval)
	vault, _ := in.newRoom("Vault")
	gil := in.greet("", obj{"invite": in.invite})
	_, err := in.room.SetRole(t.Context(), gil.member, routes.Admin) // so that no refusal is for its role
	check(t, err)
	host := func() []any {
		last, err := in.node.Room("")
		check(t, err)
		return []any{in.node.Name(), len(in.node.Rooms()), last.Name(), vault.Status().Digest, in.node.Home().Status().Digest, len(in.room.Invites())}
	}
	before := host()

	closed := maps.Clone(methods)
	for _, call := range openCalls {
		delete(closed, call.method)
		for _, elsewhere := range []string{"Vault", "Home", vault.ID(), "no such room"} {
			params := obj{"room": elsewhere}
			for name, v := range call.params {
				if name != "room" {
					params[name] = v
				}
			}
			if m := gil.reply(gil.start(call.method, params)); m.Error == nil || m.Error.Data.Reason != "forbidden" && !strings.Contains(m.Error.Message, `"room"`) {
				t.Errorf("%s in %s gives %s", call.method, elsewhere, m.text)
			}
		}
		if call.reason == "" {
			gil.call(call.method, call.params)
		} else {
			gil.refused(call.method, call.params, call.reason, "")
		}
	}
	for method := range closed {
		gil.refused(method, nil, "forbidden", "not for guests")
		gil.notify(method, obj{"room": "Inn"})
		same(t, gil.until("write.rejected")["reason"], "forbidden")
	}
	same(t, len(closed)+len(guestMethods), len(methods))
	same(t, host(), before)
	same(t, in.room.Authority("").Member, in.node.ID()) // it was the guest that declined, and not the host
}

func TestAGuestCanUseOnlyTheListedRoutesAndOnlyInItsRoom(t *testing.T) {
	in := openInn(t, pingInterval)
	vault, _ := in.newRoom("Vault")
	secret, err := vault.PutBlob(strings.NewReader("secret"))
	check(t, err)
	gil, hal := in.enter(), in.enter()
	_, err = in.room.SetRole(t.Context(), gil.member, routes.Admin)
	check(t, err)

	fill := strings.NewReplacer("{map}", "default", "{coord}", "0,0,0", "{cid}", blob.Hash([]byte("hi")).String())
	tried := 0
	for _, try := range []struct {
		method, route, body string
		admin, peer         int
	}{
		{"POST", "blobs", "hi", 200, 200}, {"GET", "blobs/{cid}", "", 200, 200},
		{"PUT", "maps/{map}/manifest", "{}", 200, 403}, {"GET", "maps/{map}/manifest", "", 200, 200},
		{"PUT", "maps/{map}/chunks/{coord}", slab, 200, 403}, {"GET", "maps/{map}/chunks/{coord}", "", 200, 200},
		{"GET", "maps/{map}/collision/{coord}", "", 200, 200}, {"GET", "maps/{map}/chunks", "", 200, 200},
		{"PUT", "maps/{map}/chunks", `{"manifest": {}, "chunks": []}`, 403, 403}, {"DELETE", "maps/{map}/chunks/{coord}", "", 200, 403},
	} {
		tried++
		path := "/" + fill.Replace(try.route)
		in.request("", try.method, "/v1/rooms/Inn"+path, try.body).refuses(401, "unauthorized", "credential")
		for _, elsewhere := range []string{"Vault", "Home", vault.ID(), "nowhere"} {
			in.request(gil.credential, try.method, "/v1/rooms/"+elsewhere+path, try.body).refuses(403, "forbidden", "guest")
		}
		in.request(hal.credential, try.method, "/v1/rooms/Inn"+path, try.body).is(try.peer)
		got := in.request(gil.credential, try.method, "/v1/rooms/"+in.room.ID()+path, try.body).is(try.admin)
		same(t, got.Header.Get("Access-Control-Allow-Origin"), "*")
	}
	for _, byMethod := range resources {
		tried -= len(byMethod)
	}
	same(t, tried, 0)
	same(t, hal.call("get", obj{"key": chunk.ManifestKey})["writer"], gil.member)
	in.request(gil.credential, "GET", "/v1/rooms/Inn/blobs/"+secret.Link.String(), "").refuses(404, "not_found", "")
	in.request(gil.credential, "PUT", "/v1/rooms/Inn/maps/m/chunks/0,0,0", strings.Repeat(" ", maxGuestBody+1)).refuses(413, "too_large", "8 MiB")

	same(t, in.request("", "GET", "/", "").is(200).body, "the page") // and not the inspector
	in.request(gil.credential, "GET", "/v1/status.json", "").refuses(404, "not_found", "for guests")
	preflight := in.request("", "OPTIONS", "/v1/rooms/Inn/blobs", "", "Origin", "https://game.example", "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization").is(204)
	same(t, preflight.Header.Get("Access-Control-Allow-Headers"), "authorization")

	// The host's own failures do not show where its files are.
	blobs := filepath.Join(in.node.Dir(), "blobs")
	check(t, os.RemoveAll(blobs))
	check(t, os.WriteFile(blobs, nil, 0o600))
	if failed := in.request(gil.credential, "POST", "/v1/rooms/Inn/blobs", "more"); failed.StatusCode < 500 || strings.Contains(failed.body, "blobs") {
		t.Errorf("a failure of the disk gives %d %s", failed.StatusCode, failed.body)
	}
}

func TestEachAddressAndEachGuestHasItsLimits(t *testing.T) {
	in := openInn(t, pingInterval)
	const school = "192.0.2.1:1000"
	var class []visitor
	for range addressAdmissionBurst {
		in.refuses(school, obj{"invite": "wn1"}, "invalid", "invite") // which uses up no admission
		class = append(class, in.greet(school, obj{"invite": in.invite}))
	}
	in.refuses(school, obj{"invite": in.invite}, "rate_limited", "from your address")
	for i := range maxAddressConns - len(class) {
		in.greet(school, obj{"guest": class[i].credential})
	}
	in.refuses("192.0.2.1:2000", obj{"guest": class[0].credential}, "too_many", "your address")
	check(t, class[1].ws.Close(websocket.StatusNormalClosure, ""))
	eventually(t, "its place is free", func() bool { return in.server.accounts.checkAddress(in.server.accounts.ofAddress(school)) == nil })
	in.greet(school, obj{"guest": class[0].credential})

	// All of a home's IPv6 addresses count as one.
	refusal := func(from string, params obj) string {
		c := in.knock(from)
		defer c.ws.CloseNow() //nolint:errcheck // the host may have closed it
		params["protocol"] = 1
		if m := c.reply(c.start("hello", params)); m.Error != nil {
			return m.Error.Data.Reason
		}
		return ""
	}
	tries := 0
	eventually(t, "guesses are refused", func() bool {
		tries++
		return refusal(fmt.Sprintf("[2001:db8:0:%x::1]:1", tries%256), obj{"guest": "guess"}) == "rate_limited"
	})

	gil := in.greet("198.51.100.1:1", obj{"invite": in.invite})
	for range maxGuestConns {
		in.greet("", obj{"guest": gil.credential})
	}
	gil.dismissed("too_many", "the oldest")
	eventually(t, "one that keeps reconnecting is refused", func() bool { return refusal("", obj{"guest": gil.credential}) == "rate_limited" })

	hal := in.enter()
	hal.write(websocket.MessageText, strings.Repeat(" ", maxGuestFrame+1))
	wantError(t, hal.reply("null"), "too_large", "limit")
}

func TestHTTPRequestsPastTheirLimitsAreRefusedByName(t *testing.T) {
	in := openInn(t, pingInterval)
	gil, hal := in.enter(), in.enter()
	const path = "/v1/rooms/Inn/maps/m/chunks"
	gils := in.server.accounts.ofGuest(gil.member, nil)[0]
	for range maxGuestRequests { // uploads that never end
		socket, err := net.Dial("tcp", in.addr)
		check(t, err)
		defer socket.Close()
		_, err = fmt.Fprintf(socket, "POST /v1/rooms/Inn/blobs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: 9\r\n\r\n", gil.credential)
		check(t, err)
	}
	eventually(t, "all have begun", func() bool {
		in.server.accounts.mu.Lock()
		defer in.server.accounts.mu.Unlock()
		return gils.inFlight == maxGuestRequests
	})
	in.request(gil.credential, "GET", path, "").refuses(429, "too_many", "this guest")
	in.request(hal.credential, "POST", "/v1/rooms/Inn/blobs", "hi").is(200)

	const from = "192.0.2.1:1"
	in.server.accounts.ofAddress(from).charge(func(a *account) *rate.Limiter { return a.httpRequests }, 60*addressShares*guestHTTPRate)
	refused := in.request(hal.credential, "GET", path, "", "X-From", from)
	refused.refuses(429, "rate_limited", "your address")
	same(t, refused.Header.Get("Retry-After"), "1")
}

// keepReading reads a client's frames, and so answers pings, until the test ends. It returns the reason for which the host closed it.
func keepReading(t *testing.T, c *client) <-chan string {
	reason := make(chan string, 1)
	var reader sync.WaitGroup
	t.Cleanup(reader.Wait)
	reader.Go(func() {
		for {
			if _, _, err := c.ws.Read(t.Context()); err != nil {
				reason <- err.Error()
				return
			}
		}
	})
	return reason
}

func TestAGuestThatFloodsOrNeverReadsIsHeldBackAndThenDropped(t *testing.T) {
	in := openInn(t, 1500*time.Millisecond)
	deaf, flooder, gil := in.enter(), in.enter(), in.enter()
	deaf.call("watch", obj{"prefix": ""})
	deaf.call("claim", obj{"name": "sword"})
	closed := keepReading(t, flooder.client)

	began := time.Now()
	var flooding sync.WaitGroup
	defer flooding.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	flooding.Go(func() {
		// One of the two is dear, so that it is the rate that holds them back, however slow the machine is.
		frames := [...]string{`{"method":"add","params":{"key":"state:flood","amount":1}}`, `{"method":"node.set_willing","params":{"willing":true}}`}
		for i := 0; flooder.ws.Write(ctx, websocket.MessageText, []byte(frames[i%2])) == nil; {
			i++
		}
	})
	// Another guest plays on throughout, and is never the one that is dropped.
	for round := 0; in.online(deaf.member) || in.online(flooder.member); round++ {
		gil.call("set", obj{"key": "player:state:" + gil.member, "value": strings.Repeat("x", 20_000) + fmt.Sprint(round)})
		if time.Since(began) > patience {
			t.Fatal("they are still connected")
		}
	}
	gil.call("claim", obj{"name": "sword"})
	ran := gil.call("get", obj{"key": "state:flood"})["value"].(float64)
	if most := 1 + guestRequestRate*(burstSeconds+time.Since(began).Seconds())/float64(guestMethods["node.set_willing"].requests); ran == 0 || ran > most {
		t.Errorf("%v of the flood's requests were run, and its rate allows %.0f", ran, most)
	}
	<-closed
	in.log.Lock()
	defer in.log.Unlock()
	for _, why := range []string{"has not read", "requests a second"} {
		if !strings.Contains(in.log.String(), why) {
			t.Errorf("no connection was closed with %q", why)
		}
	}
}

func TestIdleSocketsGiveWayByAddress(t *testing.T) {
	pool := unauthenticatedConns{limit: 4}
	var sockets []*fakeSocket
	for _, from := range []string{"192.0.2.1:1", "192.0.2.2:1", "192.0.2.2:2", "192.0.2.2:3", "192.0.2.2:4", "192.0.2.3:1"} {
		sockets = append(sockets, &fakeSocket{from: from})
		pool.add(sockets[len(sockets)-1])
	}
	same(t, rowsOf(sockets, func(s *fakeSocket) bool { return s.closed }), []bool{false, true, true, false, false, false})
}

type fakeSocket struct {
	net.Conn
	from   string
	closed bool
}

func (s *fakeSocket) RemoteAddr() net.Addr { return &net.UnixAddr{Name: s.from} }

func (s *fakeSocket) Close() error {
	s.closed = true
	return nil
}
