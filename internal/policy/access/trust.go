package access

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/trust"
	"clawrun/profiles"
	"clawrun/sandbox/command"
)

// trustDir holds the bundles that only the view has.
const trustDir = "/.clawrun/trust"

const (
	openSSLBundle  = "SSL_CERT_FILE"
	curlBundle     = "CURL_CA_BUNDLE"
	requestsBundle = "REQUESTS_CA_BUNDLE"
	gitBundle      = "GIT_SSL_CAINFO"
	pipBundle      = "PIP_CERT"
	npmBundle      = "npm_config_cafile"
	cargoBundle    = "CARGO_HTTP_CAINFO"
	awsBundle      = "AWS_CA_BUNDLE"
)

var (
	// addingVariables name authorities that a program trusts beside its own.
	addingVariables = []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"}
	// bundleVariables has those, and the ones that name all that a program trusts.
	bundleVariables = append([]string{
		openSSLBundle, curlBundle, requestsBundle, gitBundle, pipBundle, npmBundle, cargoBundle, awsBundle, "NPM_CONFIG_CAFILE", "NIX_SSL_CERT_FILE",
		"YARN_HTTPS_CA_FILE_PATH", "BUNDLE_SSL_CA_CERT", "HTTPLIB2_CA_CERTS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
	}, addingVariables...)
)

// Certificate returns the one that commands are shown for a host.
func (p *Planner) Certificate(name string) (*tls.Certificate, error) {
	authority, err := p.authority()
	if err != nil {
		return nil, err
	}
	return authority.Certificate(name)
}

// offerTrust makes a command trust the authority beside all that it trusts outside, if any host has a key or a rule.
func (p *Planner) offerTrust(plan *Plan, request *api.Run, places profiles.Places, opens bool) error {
	if request.Origin != nil {
		restoreBundles(&plan.Command, request.Origin)
	}
	if !opens {
		return nil
	}
	authority, err := p.authority()
	if err != nil {
		return fmt.Errorf("make the certificate authority for keys and rules: %w; run `clawrun stop`, and try again", err)
	}
	files := &plan.Sandbox.Files
	if files.Appended == nil {
		files.Appended = map[string]string{}
	}
	if files.Secrets == nil {
		files.Secrets = map[string]string{}
	}
	offer := trustOffer{Plan: plan, authority: authority, bundles: &p.bundles, system: trust.SystemBundle()}
	offer.make(bundleSettings(places))
	plan.Roots = sync.OnceValue(func() *x509.CertPool { return p.userRoots(plan, request.Trusted()) })
	return nil
}

// restoreBundles takes back the variables that a command has inherited from its agent, whose view has other files.
func restoreBundles(spec, origin *command.Spec) {
	for _, name := range bundleVariables {
		if !safefs.Within(spec.Getenv(name), trustDir) {
			continue
		}
		if value, set := origin.LookupEnv(name); set {
			spec.Setenv(name, value)
		} else {
			spec.Env = slices.DeleteFunc(slices.Clone(spec.Env), func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
		}
	}
}

type trustOffer struct {
	*Plan
	authority *trust.Authority
	bundles   *trust.Bundles
	system    string
}

// make adds the authority to the system's bundle and to the files that settings name. A variable gets a copy of its file.
func (o trustOffer) make(settings []bundleSetting) {
	wanted := map[string][]string{}
	for _, name := range bundleVariables {
		if value := o.Command.Getenv(name); value != "" {
			wanted[name] = []string{value}
		}
	}
	unlessSet := func(name string, files ...string) {
		if wanted[name] == nil {
			wanted[name] = files
		}
	}
	if wanted[curlBundle] != nil { // requests falls back on curl's variable.
		unlessSet(requestsBundle, wanted[curlBundle]...)
	}
	o.appendTo(o.system)
	ofRequests := []string{o.system}
	for _, setting := range settings {
		if setting.variable == pipBundle { // The variable of requests overrides pip's setting.
			ofRequests = append(ofRequests, setting.bundle)
		}
		switch {
		case o.appendTo(setting.bundle) || setting.variable == "" || o.Command.Getenv(setting.variable) != "":
		case setting.scoped:
			wanted[setting.variable] = append(wanted[setting.variable], o.system, setting.bundle)
		default:
			wanted[setting.variable] = append(wanted[setting.variable], setting.bundle)
		}
	}
	// These are for the programs that bring a bundle of their own.
	unlessSet(openSSLBundle, o.system)
	unlessSet(requestsBundle, ofRequests...)
	for _, name := range bundleVariables {
		o.point(name, wanted[name])
	}
}

// read returns the certificates of a file that the command can see, and its path without symlinks.
func (o trustOffer) read(name string) (trust.Bundle, string) {
	if !path.IsAbs(name) {
		name = path.Join(o.Command.Dir, name)
	}
	files, found := &o.Sandbox.Files, safefs.Resolve(name, safefs.FileType).Path
	if safefs.MatchesAbove(files.Hidden, found) && !safefs.WithinAny(found, files.Readable) {
		return trust.Bundle{}, found
	}
	return o.bundles.Read(found), found
}

// appendTo shows a bundle with the authority at its end. The view cannot do that for a file which commands may write.
func (o trustOffer) appendTo(name string) bool {
	files := &o.Sandbox.Files
	bundle, found := o.read(name)
	if bundle.PEM == "" || safefs.WithinAny(found, slices.Concat(files.Roots, files.Caches, files.Prefixes)) {
		return false
	}
	files.Appended[found] = o.authority.PEM()
	return true
}

// point sets a variable to a bundle of these files and the authority.
func (o trustOffer) point(variable string, names []string) {
	var parts []trust.Bundle
	for _, name := range names {
		if bundle, _ := o.read(name); bundle.PEM != "" {
			parts = append(parts, bundle)
		}
	}
	// With the authority alone, a program would trust no other host.
	if parts == nil && !slices.Contains(addingVariables, variable) {
		return
	}
	joined := o.bundles.Join(parts, o.authority)
	name := path.Join(trustDir, joined.Digest+".pem")
	o.Sandbox.Files.Secrets[name] = joined.PEM
	o.Command.Setenv(variable, name)
}
