package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// argCount accepts between least and most arguments, and otherwise shows the command's form.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		form := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: write %s", form)
		case len(args) <= most:
			return nil
		case cmd.HasSubCommands():
			return fmt.Errorf("unknown command %q", args[0])
		case most == 0:
			example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
			return fmt.Errorf("the argument %.40q is one too many: %s takes only flags, as in: %s", args[0], cmd.Name(), example)
		}
		return fmt.Errorf("the argument %.40q is one too many: write %s, and quote anything that has spaces", unescapeArg(args[most]), form)
	}
}

// withCommands gives a group its commands, and has it show its help when none is named.
func withCommands(group *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	group.Args, group.RunE = argCount(0, 0), func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	group.AddCommand(commands...)
	return group
}

// withDefault gives a group its commands, and has it run the first when none is named.
func withDefault(group, first *cobra.Command, others ...*cobra.Command) *cobra.Command {
	group.Args, group.RunE = argCount(0, 0), first.RunE
	group.Long = strings.TrimSpace(fmt.Sprintf("%s. Alone, it is %q.\n\n%s", group.Short, group.Name()+" "+first.Name(), group.Long))
	group.Flags().AddFlagSet(first.Flags())
	group.AddCommand(first)
	group.AddCommand(others...)
	return group
}

// otherWords are what other tools call the commands of these names.
var otherWords = map[string][]string{
	"run":    {"start", "serve"},
	"host":   {"start", "serve", "server"},
	"join":   {"connect"},
	"create": {"new", "add", "make"},
	"list":   {"ls", "keys"},
	"set":    {"put", "write"},
	"get":    {"read"},
	"erase":  {"delete", "del", "rm", "remove", "unset"},
	"delete": {"rm", "remove", "erase"},
	"leave":  {"delete", "rm", "remove"},
	"watch":  {"subscribe"},
	"ban":    {"kick", "remove"},
	"role":   {"promote", "demote", "set-role"},
	"load":   {"restore"},
	"save":   {"backup"},
	"status": {"info", "peers"},
}

// explainUsage improves on the parser's error for an unknown command or flag, with what may have been meant.
func explainUsage(err error, args []string) error {
	if !strings.HasPrefix(err.Error(), "unknown ") {
		return err
	}
	root := spareCommands()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	cmd, rest, _ := root.Find(args) // its error is about the unknown command, which is found again here
	cmd.FParseErrWhitelist.UnknownFlags = true
	if flag, ok := errors.AsType[*pflag.NotExistError](err); ok && flag.GetSpecifiedShortnames() != "" {
		name, _, _ := strings.Cut(flag.GetSpecifiedShortnames(), "=")
		if cmd.Flag(name) != nil {
			return fmt.Errorf("write --%s, with two dashes", name)
		}
		return err
	}
	if !cmd.HasSubCommands() || cmd.ParseFlags(rest) != nil || cmd.Flags().NArg() == 0 {
		return err
	}
	word := cmd.Flags().Arg(0)
	meant := commandsCalled(cmd, strings.ToLower(word))
	if len(meant) == 0 {
		cmd.SuggestionsMinimumDistance = min(2, len(word)/3)
		for _, name := range cmd.SuggestionsFor(word) {
			meant = append(meant, cmd.CommandPath()+" "+name)
		}
	}
	if len(meant) > 0 {
		return fmt.Errorf("unknown command %.40q; did you mean `%s`?", word, strings.Join(meant, "` or `"))
	}
	if cmd.HasParent() {
		var names []string
		for _, sub := range cmd.Commands() {
			names = append(names, sub.Name())
		}
		return fmt.Errorf("unknown command %.40q; %s has %s", word, cmd.CommandPath(), strings.Join(names, ", "))
	}
	return fmt.Errorf("unknown command %.40q", word)
}

// commandsCalled returns the group's commands that go by word, or if it has none, those of its groups.
func commandsCalled(group *cobra.Command, word string) []string {
	var own, below []string
	for _, cmd := range group.Commands() {
		if word == cmd.Name() || word == cmd.Name()+"s" || slices.Contains(otherWords[cmd.Name()], word) {
			own = append(own, cmd.CommandPath())
		}
		below = append(below, commandsCalled(cmd, word)...)
	}
	if len(own) > 0 {
		return own
	}
	return below
}
