package bucket

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"gopkg.in/ini.v1"

	"clawrun/internal/base/safefs"
)

// awsConfig is a user's AWS variables and profile. The S3 library would read those of this process, which may be another's.
type awsConfig struct {
	getenv  func(string) string
	name    string
	profile map[string]string
}

var regionName = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)

func loadAWS(getenv func(string) string) (awsConfig, error) {
	aws := awsConfig{getenv: getenv, profile: map[string]string{}}
	aws.name = cmp.Or(aws.setting("", "AWS_PROFILE", "AWS_DEFAULT_PROFILE"), "default")
	found := aws.name == "default"
	for _, source := range []struct{ variable, standard, section string }{
		{"AWS_CONFIG_FILE", "~/.aws/config", "profile " + aws.name},
		{"AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", aws.name},
	} {
		name := aws.path(cmp.Or(getenv(source.variable), source.standard))
		text, err := readSmall(name)
		if errors.Is(err, fs.ErrNotExist) || name == "/dev/null" {
			continue
		} else if err != nil {
			return aws, unreadable(err, source.variable)
		}
		file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, SpaceBeforeInlineComment: true, InsensitiveKeys: true}, text)
		if err != nil { // Its text quotes the line, which may be a key.
			return aws, fmt.Errorf("%s has a line that is neither [SECTION] nor KEY = VALUE; correct it", name)
		}
		for _, section := range file.Sections() {
			if title := strings.Join(strings.Fields(section.Name()), " "); title == source.section || title == "default" && aws.name == title {
				maps.Copy(aws.profile, section.KeysHash())
				found = true
			}
		}
	}
	if !found {
		return aws, fmt.Errorf("there is no AWS profile %q; add it to ~/.aws/credentials, or correct AWS_PROFILE", aws.name)
	} else if !regionName.MatchString(aws.region()) {
		return aws, errors.New("the AWS region is not a name such as eu-west-1; correct AWS_REGION, or region in the profile")
	}
	return aws, nil
}

// setting returns the first of the variables that is set, or else the profile's key.
func (a awsConfig) setting(key string, variables ...string) string {
	for _, variable := range variables {
		if value := strings.TrimSpace(a.getenv(variable)); value != "" {
			return value
		}
	}
	return a.profile[key]
}

// path expands ~/. Without a home, it returns a name that no file has.
func (a awsConfig) path(name string) string {
	if rest, inHome := strings.CutPrefix(name, "~/"); !inHome {
		return name
	} else if home := a.getenv("HOME"); home != "" {
		return filepath.Join(home, rest)
	}
	return ""
}

func (a awsConfig) region() string { return a.setting("region", "AWS_REGION", "AWS_DEFAULT_REGION") }

// endpoint returns the address of the service "s3" or "sts".
func (a awsConfig) endpoint(service string) (*url.URL, error) {
	address := a.setting("endpoint_url", "AWS_ENDPOINT_URL_"+strings.ToUpper(service), "AWS_ENDPOINT_URL")
	if address == "" {
		if a.profile["services"] != "" {
			return nil, fmt.Errorf("the AWS profile %q has its endpoints in a services section, which clawrun does not read; set AWS_ENDPOINT_URL_%s", a.name, strings.ToUpper(service))
		}
		address = "https://" + strings.TrimSuffix(service+"."+a.region(), ".") + ".amazonaws.com"
		if strings.HasPrefix(a.region(), "cn-") {
			address += ".cn"
		}
	}
	u, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("the AWS endpoint must be https://HOST[:PORT], with no credentials in it; correct AWS_ENDPOINT_URL")
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && !ip.IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost") {
		return nil, fmt.Errorf("cannot use http://%s: %w", u.Host, errPlain)
	}
	return u, nil
}

// readSmall reads a file of settings, without its byte order mark.
func readSmall(name string) ([]byte, error) {
	file, err := safefs.Peek(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	text, err := readAtMost(file, 0, largestReply)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

// unreadable does not wrap its cause, so that a missing file does not pass for a missing object.
func unreadable(cause error, variable string) error {
	return fmt.Errorf("%s; correct that file, or %s", cause.Error(), variable)
}
