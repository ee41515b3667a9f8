// Package sudo prepares a command line that needs root for the user to run outside the sandbox. It
// finds what the line depends on, and tells later whether a command could have changed what will run.
package sudo

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/intent"
)

// Asks reports whether a command's own text runs sudo.
func Asks(text shellparse.Text) bool {
	return slices.ContainsFunc(text.All, func(argv []string) bool {
		at := slices.Index(argv, "sudo")
		// Without arguments it is only being looked for, as in `command -v sudo`.
		return at >= 0 && at < len(argv)-1 && (at == 0 || argv[0] == "xargs" || argv[0] == "find" && strings.HasPrefix(argv[at-1], "-exec"))
	})
}

// Line is what a line's text says about it.
type Line struct {
	// Others are its commands that are not under sudo, as they are written.
	Others []string
	// Words may name files or programs.
	Words []string
	// ReadsMore means that it may use files that it does not name, as make does.
	ReadsMore bool
}

// Risk is critical unless the text alone says what will run, and all of it is under sudo.
func (l Line) Risk() intent.Level {
	if l.ReadsMore || len(l.Others) > 0 {
		return intent.Critical
	}
	return intent.High
}

// selfContained has the programs that take nothing from the current directory unless an argument names it.
var selfContained = strings.Fields(`
	apt apt-get apt-mark add-apt-repository dpkg dnf yum rpm zypper pacman apk snap update-alternatives update-ca-certificates
	systemctl service journalctl loginctl sysctl modprobe ldconfig apparmor_parser dmesg mount umount ufw ss lsof kill
	usermod useradd groupadd gpasswd setfacl setcap chmod chown chgrp cp mv rm rmdir ln mkdir touch install tee
	cat head tail ls stat id whoami uname echo printf true false test [ sleep exit`)

// Variables has the names that the line gets from the user's environment, besides PATH.
var Variables = []string{"HOME", "USER", "LOGNAME", "TERM", "LANG", "LC_ALL", "TZ", "http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}

var setByShell = []string{"PATH", "PWD", "OLDPWD", "UID", "EUID", "HOSTNAME", "RANDOM", "PPID", "PIPESTATUS", "REPLY", "?", "$", "!"}

// Read looks into a line for bash. It fails if the line would not mean the same outside the sandbox.
func Read(text string) (Line, error) {
	statements, _, err := shellparse.Parse(text)
	if err != nil {
		return Line{}, fmt.Errorf("its text cannot be read (%w); write it more simply", err)
	}
	r := reader{text: text, set: slices.Concat(Variables, setByShell)}
	syntax.Walk(&syntax.File{Stmts: statements}, r.visit)
	for _, name := range r.used {
		if !slices.Contains(r.set, name) {
			return Line{}, fmt.Errorf("it uses $%s, and would run without your variables; write the value in its place", name)
		}
	}
	// These words include those in the lines of nested shells.
	inner := shellparse.Read([]string{"bash", "-c", text})
	if inner.Unread {
		return Line{}, errors.New("it is too long or nested too deeply; write it more simply")
	}
	r.Words = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Words, inner.Words, inner.Programs))))
	return r.Line, nil
}

type reader struct {
	Line
	text      string
	set, used []string
}

func (r *reader) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.CallExpr:
		r.call(node)
	case *syntax.Assign:
		if node.Name != nil {
			r.set = append(r.set, node.Name.Value)
			r.ReadsMore = r.ReadsMore || steersPrograms(node.Name.Value)
		}
	case *syntax.WordIter:
		r.set = append(r.set, node.Name.Value)
	case *syntax.ParamExp:
		if r.ReadsMore = r.ReadsMore || node.Param == nil || node.Param.Value != "USER"; node.Param != nil && node.Exp == nil {
			r.used = append(r.used, node.Param.Value)
		}
	case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp, *syntax.ExtGlob, *syntax.FuncDecl:
		r.ReadsMore = true
	case *syntax.Word:
		word, _ := shellparse.Literal(node) // A word that needs a running shell has one of the nodes above.
		r.Words, r.ReadsMore = append(r.Words, word), r.ReadsMore || shellparse.HasBraces(node) || strings.Contains(word, `\`) && node.Lit() != ""
	}
	return true
}

func steersPrograms(variable string) bool {
	return strings.HasSuffix(variable, "PATH") || strings.HasSuffix(variable, "ENV") || strings.HasPrefix(variable, "LD_")
}

func (r *reader) call(call *syntax.CallExpr) {
	if len(call.Args) == 0 {
		return
	}
	argv := make([]string, len(call.Args))
	for i, word := range call.Args {
		argv[i], _ = shellparse.Literal(word)
	}
	if argv[0] == "sudo" || argv[0] == "/usr/bin/sudo" {
		argv = underSudo(argv[1:])
	} else {
		r.Others = append(r.Others, r.text[call.Pos().Offset():call.End().Offset()])
	}
	if len(argv) > 0 && argv[0] == "read" {
		r.set = append(r.set, argv[1:]...)
	}
	r.ReadsMore = r.ReadsMore || len(argv) == 0 || !slices.Contains(selfContained, argv[0])
}

// underSudo drops the arguments of sudo that do not change what the command after them means.
func underSudo(args []string) []string {
	for len(args) > 1 {
		switch name, _, assigns := strings.Cut(args[0], "="); {
		case args[0] == "-u", args[0] == "-g":
			args = args[2:]
		case slices.Contains([]string{"-n", "-E", "-H", "--"}, args[0]), assigns && syntax.ValidName(name) && !steersPrograms(name):
			args = args[1:]
		default:
			return args
		}
	}
	return args
}
