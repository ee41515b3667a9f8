package bucket

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/semaphore"

	"clawrun/internal/base/display"
)

// keys are AWS credentials. The fields have the names that the metadata service and STS give them.
type keys struct {
	AccessKeyID     string `json:"AccessKeyId" xml:"AccessKeyId"`
	SecretAccessKey string
	Token           string `xml:"SessionToken"`
	Expiration      time.Time
}

// keyring holds the current keys, and is the S3 library's provider of them.
type keyring struct {
	current atomic.Pointer[keys]
	// fetch gets temporary keys. It is nil for keys that last.
	fetch    func(context.Context) (keys, error)
	fetching *semaphore.Weighted
}

func newKeyring(first keys, fetch func(context.Context) (keys, error)) *keyring {
	k := &keyring{fetch: fetch, fetching: semaphore.NewWeighted(1)}
	k.current.Store(&first)
	return k
}

// findKeys takes the first source that is set: the variables' keys, their web identity, the profile, and the metadata service.
func findKeys(aws awsConfig, through transport) (*keyring, error) {
	variable := func(name string) string { return aws.setting("", name) }
	lasting := func(id, secret, token, names string) (*keyring, error) {
		if id == "" || secret == "" {
			return nil, fmt.Errorf("only one of %s is set; set both", names)
		}
		return newKeyring(keys{AccessKeyID: id, SecretAccessKey: secret, Token: token}, nil), nil
	}
	if id, secret := variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"); id+secret != "" {
		return lasting(id, secret, variable("AWS_SESSION_TOKEN"), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	} else if tokenFile := aws.setting("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE"); tokenFile != "" {
		return webIdentity(aws, aws.path(tokenFile), through)
	}
	for _, key := range []string{"role_arn", "sso_session", "sso_start_url", "credential_process"} {
		if aws.profile[key] != "" {
			return nil, fmt.Errorf("the AWS profile %q uses %s, which clawrun does not follow; set the variables that `aws configure export-credentials --format env` prints", aws.name, key)
		}
	}
	if id, secret := aws.profile["aws_access_key_id"], aws.profile["aws_secret_access_key"]; id+secret != "" {
		return lasting(id, secret, aws.profile["aws_session_token"], "the AWS profile's aws_access_key_id and aws_secret_access_key")
	} else if strings.EqualFold(variable("AWS_EC2_METADATA_DISABLED"), "false") {
		return instanceRole(cmp.Or(variable("AWS_EC2_METADATA_SERVICE_ENDPOINT"), credentials.DefaultIAMRoleEndpoint)), nil
	}
	return nil, errors.New("there are no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or AWS_EC2_METADATA_DISABLED=false for an instance's role")
}

// webIdentity exchanges a token for keys. The file is read each time, since Kubernetes renews it.
func webIdentity(aws awsConfig, tokenFile string, through transport) (*keyring, error) {
	sts, err := aws.endpoint("sts")
	if err != nil {
		return nil, err
	}
	role, session := aws.setting("role_arn", "AWS_ROLE_ARN"), cmp.Or(aws.setting("role_session_name", "AWS_ROLE_SESSION_NAME"), "clawrun")
	return newKeyring(keys{}, func(ctx context.Context) (keys, error) {
		token, err := readSmall(tokenFile)
		if err != nil {
			return keys{}, unreadable(err, "AWS_WEB_IDENTITY_TOKEN_FILE")
		}
		secret := strings.TrimSpace(string(token))
		form := url.Values{"Action": {"AssumeRoleWithWebIdentity"}, "Version": {credentials.STSVersion}, "RoleArn": {role}, "RoleSessionName": {session}, "WebIdentityToken": {secret}}
		var reply struct {
			Keys keys `xml:"AssumeRoleWithWebIdentityResult>Credentials"`
		}
		text, err := ask(ctx, through, http.MethodPost, sts.String(), "Content-Type", "application/x-www-form-urlencoded", form.Encode())
		if err == nil {
			err = xml.Unmarshal(text, &reply)
		}
		if err != nil {
			return keys{}, conceal(fmt.Errorf("%s gave no keys for the web identity: %w; check the network, AWS_ROLE_ARN, and that the role trusts the token", sts.Host, err), secret)
		}
		return reply.Keys, nil
	}), nil
}

// instanceRole asks the metadata service, by version 2 of its protocol. That has no TLS, and does not leave the machine's host.
func instanceRole(address string) *keyring {
	direct := &http.Transport{DisableKeepAlives: true}
	through, address := transport{direct, direct}, strings.TrimRight(address, "/")
	return newKeyring(keys{}, func(ctx context.Context) (found keys, err error) {
		var role, text []byte
		token, err := ask(ctx, through, http.MethodPut, address+credentials.TokenPath, credentials.TokenRequestTTLHeader, "60", "")
		if err == nil {
			role, err = ask(ctx, through, http.MethodGet, address+credentials.DefaultIAMSecurityCredsPath, credentials.TokenRequestHeader, string(token), "")
		}
		if err == nil {
			text, err = ask(ctx, through, http.MethodGet, address+credentials.DefaultIAMSecurityCredsPath+url.PathEscape(strings.TrimSpace(string(role))), credentials.TokenRequestHeader, string(token), "")
		}
		if err == nil {
			err = json.Unmarshal(text, &found)
		}
		if err != nil {
			return found, conceal(fmt.Errorf("the metadata service gave no keys: %w; give the instance a role, or set other AWS credentials", err), string(token))
		}
		return found, nil
	})
}

// ask makes one request with one header, and follows no redirect.
func ask(ctx context.Context, through transport, method, address, header, value, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set(header, value)
	response, err := through.RoundTrip(request)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return io.ReadAll(response.Body)
}

// refresh renews temporary keys that end within five minutes.
func (k *keyring) refresh(ctx context.Context) error {
	if k.fetch == nil {
		return nil
	} else if err := k.fetching.Acquire(ctx, 1); err != nil {
		return err
	}
	defer k.fetching.Release(1)
	if time.Until(k.current.Load().Expiration) > 5*time.Minute {
		return nil
	}
	fresh, err := k.fetch(ctx)
	if err != nil {
		return err
	} else if fresh.AccessKeyID == "" || fresh.SecretAccessKey == "" {
		return errors.New("the service that issues AWS keys answered without any; correct its endpoint")
	}
	k.current.Store(&fresh)
	return nil
}

func (k *keyring) Retrieve() (credentials.Value, error) {
	now := k.current.Load()
	return credentials.Value{AccessKeyID: now.AccessKeyID, SecretAccessKey: now.SecretAccessKey, SessionToken: now.Token, SignerType: credentials.SignatureV4}, nil
}

func (k *keyring) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

// IsExpired keeps the library from holding a copy.
func (*keyring) IsExpired() bool { return true }

func (k *keyring) conceal(err error) error {
	now := k.current.Load()
	return conceal(err, now.Token, now.SecretAccessKey, now.AccessKeyID)
}

// concealed is an error whose text is fit to print. It tells errors.Is of its cause, and does not hand that out.
type concealed struct {
	text  string
	cause error
}

func (c concealed) Error() string        { return c.text }
func (c concealed) Is(target error) bool { return errors.Is(c.cause, target) }

// conceal makes an error short, harmless on a terminal and free of secrets, since it may quote a server.
func conceal(err error, secrets ...string) error {
	text := err.Error()
	for _, secret := range secrets {
		if len(secret) >= 8 { // Hiding a shorter one would garble ordinary words, and so give it away.
			text = strings.NewReplacer(secret, "[hidden]", url.QueryEscape(secret), "[hidden]").Replace(text)
		}
	}
	if len(text) > 600 { // The remedy is at the end.
		text = strings.ToValidUTF8(text[:400]+"..."+text[len(text)-200:], "")
	}
	return concealed{display.Harmless(text), err}
}
