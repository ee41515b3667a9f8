// Package requests judges HTTP requests and their responses by a profile's rules. It opens no file and no connection.
package requests

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/base/display"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

const httpsPort = 443

// ServiceOf returns the service that a rule is for. Its name may begin with "*.".
func ServiceOf(rule profiles.Rule) reach.Service {
	name, digits, _ := strings.Cut(rule.Host, ":")
	port, _ := strconv.ParseUint(digits, 10, 16)
	return reach.Service{Host: name, Port: cmp.Or(uint16(port), httpsPort)}
}

func isFor(rule profiles.Rule, service reach.Service) bool {
	own := ServiceOf(rule)
	suffix, wild := strings.CutPrefix(own.Host, "*")
	return own == service || wild && own.Port == service.Port && strings.HasSuffix(service.Host, suffix)
}

// Request is a request as it was judged.
type Request struct {
	reach.Service
	// Methods has the request's own, and then each that it asks the server to use instead.
	Methods []string
	// Path and Query are encoded, as they are sent.
	Path, Query string
	// declared has the rules that the response must keep to.
	declared []profiles.Rule
}

// Deletes reports whether a server may take the request for a DELETE.
func (r Request) Deletes() bool { return slices.Contains(r.Methods, http.MethodDelete) }

// String leaves out the query, which may hold secrets.
func (r Request) String() string {
	text := r.Methods[0]
	if len(r.Methods) > 1 {
		text += " (as " + strings.Join(r.Methods[1:], ", ") + ")"
	}
	if text += " " + r.Host; r.Port != httpsPort {
		text += ":" + strconv.Itoa(int(r.Port))
	}
	return shorten(text + r.Path)
}

func shorten(text string) string {
	const most = 300
	return display.Clip(text, most)
}

// Judge returns an error that names the rules if they refuse a request. It changes the request to the form that it has judged.
func Judge(rules []profiles.Rule, service reach.Service, r *http.Request) (Request, error) {
	judged := Request{Service: service, Methods: methodsOf(r), Path: cmp.Or(r.URL.RawPath, r.URL.EscapedPath(), r.URL.Opaque, "/"), Query: r.URL.RawQuery}
	rules = slices.DeleteFunc(slices.Clone(rules), func(rule profiles.Rule) bool { return !isFor(rule, service) })
	var unclear error
	if slices.ContainsFunc(rules, func(rule profiles.Rule) bool { return rule.Paths != nil }) {
		if unclear = normalizeIn(r, judged.Path); unclear == nil {
			judged.Path = r.URL.EscapedPath()
		}
	}
	for _, layer := range []profiles.Rule{{Narrows: true, Ceiling: true}, {}, {Narrows: true}} {
		set := slices.DeleteFunc(slices.Clone(rules), func(rule profiles.Rule) bool { return rule.Narrows != layer.Narrows || rule.Ceiling != layer.Ceiling })
		for _, method := range judged.Methods {
			if len(set) == 0 || judged.admit(set, method, r.URL.Path, unclear != nil) {
				continue
			} else if unclear != nil {
				return judged, refusal(judged, "its path "+unclear.Error()+", which servers read in different ways", set)
			}
			return judged, refusal(judged, "no rule admits it", set)
		}
	}
	if judged.declared != nil && r.Header.Get("Upgrade") != "" {
		return judged, refusal(judged, "it asks for another protocol, in which the declared response cannot be checked", judged.declared)
	}
	return judged, nil
}

// admit reports whether one of the rules admits a method at a decoded path, and notes what they declare.
// An unclear path fits no pattern, but it may lead anywhere, so every declaration holds for it.
func (r *Request) admit(rules []profiles.Rule, method, path string, unclear bool) (admitted bool) {
	for _, rule := range rules {
		if rule.Methods != nil && !slices.Contains(rule.Methods, method) {
			continue
		}
		fits := rule.Paths == nil || !unclear && slices.ContainsFunc(rule.Paths, func(pattern string) bool { return matches(pattern, path) })
		if admitted = admitted || fits; (fits || unclear) && (rule.ResponseType != "" || rule.Schema != "") {
			r.declared = append(r.declared, rule)
		}
	}
	return admitted
}

func refusal(r Request, cause string, rules []profiles.Rule) error {
	const most = 5
	var named []string
	for _, rule := range rules[:min(most, len(rules))] {
		named = append(named, describe(rule))
	}
	if len(rules) > most {
		named = append(named, fmt.Sprintf("%d more", len(rules)-most))
	}
	owner := "the user"
	if rules[0].Ceiling {
		owner = "this machine's administrator"
	}
	return fmt.Errorf("refused %v, since %s; only %s can change %s", r, cause, owner, strings.Join(named, ", and "))
}

func describe(rule profiles.Rule) string {
	return fmt.Sprintf("the rule for %s at %s (%s on %s)", rule.Host, rule.Source,
		cmp.Or(strings.Join(rule.Methods, ", "), "any method"), cmp.Or(shorten(strings.Join(rule.Paths, ", ")), "any path"))
}
