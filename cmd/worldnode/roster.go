package main

import (
	"context"
	"strings"
)

// shortIDLength is the start that all ids of a kind share, and about 40 bits of their own.
const shortIDLength = 16

// shortID returns the start of the id of a member, an invite or a commit, which commands take for the whole.
func shortID(id string) string { return id[:min(len(id), shortIDLength)] }

// memberInfo is a row of member.list.
type memberInfo struct {
	Member string `json:"member"`
	Name   string `json:"name,omitempty"`
	Role   string `json:"role"`
	Online bool   `json:"online"`
	Host   bool   `json:"host,omitempty"`

	Storage    int64  `json:"storage,omitempty"`
	ReplacedBy string `json:"replaced_by,omitempty"`
	GuestOf    string `json:"guest_of,omitempty"`
}

// members lists a room's members. A node that lasts only for this command does not count as online.
func (conn *connection) members(ctx context.Context, room string) ([]memberInfo, error) {
	members, err := callPaged[memberInfo](ctx, conn.Client, "member.list", inRoom(room), "members", nil)
	for i := range members {
		members[i].Online = members[i].Online && conn.ownNode == nil
	}
	return members, err
}

// isOther reports whether m is another member that has a node, and is not banned.
func (conn *connection) isOther(m memberInfo) bool {
	return m.Role != "banned" && m.Member != conn.Member() && m.GuestOf == ""
}

// roster shows the members of a room so that no two look the same.
type roster struct {
	members []memberInfo
	byID    map[string]memberInfo
	sharing map[string]int // how many members have each short id
}

func newRoster(members []memberInfo) roster {
	r := roster{members, map[string]memberInfo{}, map[string]int{}}
	for _, m := range members {
		r.byID[m.Member] = m
		r.sharing[shortID(m.Member)]++
	}
	return r
}

func (conn *connection) roster(ctx context.Context, room string) (roster, error) {
	members, err := conn.members(ctx, room)
	return newRoster(members), err
}

// id returns a short id if that finds the member, and otherwise the whole.
func (r roster) id(member string) string {
	if _, listed := r.byID[member]; !listed || r.sharing[shortID(member)] > 1 {
		return member
	}
	return shortID(member)
}

func (r roster) describe(member string) string {
	return describeMember(r.id(member), r.byID[member].Name)
}

// handles returns a word that finds each member: its name, if that is its alone and safe to type, or else its id.
func (r roster) handles() (words []string) {
	named := map[string]int{}
	for _, m := range r.members {
		named[strings.ToLower(m.Name)]++
	}
	for _, m := range r.members {
		word := m.Name
		if named[strings.ToLower(word)] > 1 || !needsNoQuotes.MatchString(word) || word[0] == '-' {
			word = r.id(m.Member)
		}
		words = append(words, word)
	}
	return words
}

// listing is a paged result, and the table that shows it with its members by name.
type listing[T any] struct {
	method, field string
	none          string // what to say in place of an empty table
	header        []string
	row           func(item T, who roster) []string
}

func (l listing[T]) print(ctx context.Context, out *output, conn *connection, room string, p params) error {
	items, err := callPaged[T](ctx, conn.Client, l.method, p, l.field, nil)
	switch {
	case err != nil:
		return err
	case out.asJSON:
		out.json(params{l.field: items})
		return nil
	case len(items) == 0 && l.none != "":
		out.remark("%s", l.none)
		return nil
	}
	who, err := conn.roster(ctx, room)
	if err != nil {
		return err
	}
	rows := [][]string{l.header}
	for _, item := range items {
		rows = append(rows, l.row(item, who))
	}
	out.table(rows...)
	return nil
}
