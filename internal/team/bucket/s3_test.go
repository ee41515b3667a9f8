package bucket

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func keysFor(server *httptest.Server) variables {
	return variables{"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "id-s3cret", "AWS_SECRET_ACCESS_KEY": "key-s3cret", "AWS_SESSION_TOKEN": "token-s3cret"}
}

func accept(w http.ResponseWriter, _ *http.Request) { w.Header().Set("ETag", "tag") }

func everyCallFails(t *testing.T, b Bucket, words ...string) {
	t.Helper()
	_, listing := names(t.Context(), b, "", "")
	_, reading := b.Get(t.Context(), "a", 1)
	for _, err := range []error{listing, reading, b.Put(t.Context(), "a", []byte("x")), b.Delete(t.Context(), "a")} {
		refused(t, err, words...)
		if text := err.Error(); strings.Contains(text, "s3cret") || strings.Contains(text, "\x1b") || len(text) > 1000 {
			t.Errorf("%q is not fit to print", text)
		}
	}
}

func TestBadSettings(t *testing.T) {
	server, home := serve(t, accept), t.TempDir()
	check(t, os.WriteFile(home+"/broken", []byte("[default]\nkey-s3cret\n"), 0o600))
	check(t, os.WriteFile(home+"/sso", []byte("[default]\nsso_session = work\n"), 0o600))
	for _, test := range []struct{ address, settings, want string }{
		{"/srv/record", "", "must be s3://"},
		{"file://srv/record", "", "three slashes"},
		{"s3://id:s3cret@record", "", "cannot hold credentials"},
		{"s3://id:s3cret/%@record", "", "must be s3://"},
		{"s3://record?secret=s3cret", "", "no options"},
		{"s3:///prefix", "", "bucket's name"},
		{"s3://record/../other", "", "not a plain path"},
		{"s3://record", "AWS_ENDPOINT_URL_S3=localhost", "must be https://"},
		{"s3://record", "AWS_ENDPOINT_URL=https://id:s3cret@localhost", "no credentials in it"},
		{"s3://record", "AWS_REGION=a/b", "AWS_REGION"},
		{"s3://record", "AWS_PROFILE=work", `no AWS profile "work"`},
		{"s3://record", "AWS_SECRET_ACCESS_KEY=", "set both"},
		{"s3://record", "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY=", "no AWS credentials"},
		{"s3://record", "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= AWS_CONFIG_FILE=~/sso", "export-credentials"},
		{"s3://record", "AWS_SHARED_CREDENTIALS_FILE=~/broken", "KEY = VALUE"},
		{"s3://record", "AWS_CA_BUNDLE=~/missing", "AWS_CA_BUNDLE"},
		{"s3://record", "AWS_CA_BUNDLE=~/broken", "no PEM certificate"},
	} {
		env := keysFor(server)
		for setting := range strings.FieldsSeq(test.settings + " HOME=" + home) {
			name, value, _ := strings.Cut(setting, "=")
			env[name] = value
		}
		_, err := Open(test.address, env.get)
		if refused(t, err, test.want); strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q shows a secret", err)
		}
	}
}

// This checks text alone, and connects to nothing.
func TestOnlyLoopbackMayBePlain(t *testing.T) {
	for host, allowed := range map[string]bool{"127.0.0.1": true, "[::1]": true, "localhost": true, "192.0.2.1": false, "0.0.0.0": false, "localhost.invalid": false, "127.0.0.1.invalid": false} {
		for _, service := range []string{"s3", "sts"} {
			if _, err := (awsConfig{getenv: variables{"AWS_ENDPOINT_URL": "http://" + host}.get}).endpoint(service); errors.Is(err, errPlain) == allowed {
				t.Errorf("%s at %s: %v", service, host, err)
			}
		}
		if err := onlyLoopback("tcp", host+":80", nil); (err == nil) != (allowed && host != "localhost") {
			t.Errorf("the address %s: %v", host, err)
		}
	}
}

func TestTLSAndRedirects(t *testing.T) {
	plain := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	server := httptest.NewUnstartedServer(http.RedirectHandler(plain.URL, http.StatusTemporaryRedirect))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	env, dir := keysFor(server), t.TempDir()
	refused(t, open(t, "s3://record", env).Put(t.Context(), "a", nil), "not trusted", "AWS_CA_BUNDLE")
	env["AWS_CA_BUNDLE"] = dir + "/ca.pem"
	check(t, os.WriteFile(dir+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	everyCallFails(t, open(t, "s3://record", env), "307", "no redirect is followed")
	check(t, os.WriteFile(dir+"/token", []byte("web-s3cret"), 0o600))
	env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], env["AWS_WEB_IDENTITY_TOKEN_FILE"] = "", "", dir+"/token"
	everyCallFails(t, open(t, "s3://record", env), "307", "web identity")
}

func TestFailingServers(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"no usable answer": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"try again later":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"check the AWS credentials": func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, "<Error><Code>%v%s</Code><Message>key-s3cret</Message></Error>", r.Header, strings.Repeat("long", 1000))
		},
		"silent": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that its client has left.
			<-r.Context().Done()
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			b := open(t, "s3://record", keysFor(serve(t, handler)))
			if want == "silent" {
				b.(*s3).patience = 50 * time.Millisecond
			}
			everyCallFails(t, b, want)
		})
	}
}

func TestRetriesAreBounded(t *testing.T) {
	var requests atomic.Int32
	b := open(t, "s3://record", keysFor(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) <= attempts+1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
		accept(w, r)
	})))
	refused(t, b.Put(t.Context(), "a", []byte("x")), "500")
	check(t, b.Put(t.Context(), "a", []byte("x")))
}

func TestEndlessReplies(t *testing.T) {
	page := func(contents string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>%s</ListBucketResult>", contents)
		}
	}
	flood := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat(" ", 1<<16))
		}
	}
	webPage := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html></html>") }
	for _, test := range []struct {
		handler http.HandlerFunc
		want    error
	}{{page(""), errDisorder}, {page("<Contents><Key>a</Key></Contents>"), errDisorder}, {page("<Contents><Key>../a</Key></Contents>"), errDisorder}, {flood, ErrTooLarge}, {webPage, errNotS3}} {
		if found, err := names(t.Context(), open(t, "s3://record", keysFor(serve(t, test.handler))), "", ""); !errors.Is(err, test.want) || len(found) > 1 {
			t.Errorf("got %q and %v, want %v", found, err, test.want)
		}
	}
	_, err := open(t, "s3://record", keysFor(serve(t, flood))).Get(t.Context(), "a", 100)
	refused(t, err, "too large")
	refused(t, open(t, "s3://record", keysFor(serve(t, webPage))).Put(t.Context(), "a", nil), "does not answer as S3")
}

// signedWith checks the key, region and session token of a write.
func signedWith(t *testing.T, env variables, id, region, token string) Bucket {
	t.Helper()
	env["AWS_ENDPOINT_URL_S3"] = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); !strings.Contains(got, "="+id+"/") || !strings.Contains(got, "/"+region+"/") || r.Header.Get("X-Amz-Security-Token") != token {
			t.Errorf("got %v, want %s, %s and %q", r.Header, id, region, token)
		}
		accept(w, r)
	}).URL
	b := open(t, "s3://record", env)
	check(t, b.Put(t.Context(), "a", nil))
	return b
}

func TestProfiles(t *testing.T) {
	home := t.TempDir()
	t.Setenv("AWS_ACCESS_KEY_ID", "of-this-process")
	check(t, os.Mkdir(home+"/.aws", 0o700))
	check(t, os.WriteFile(home+"/.aws/config", []byte("[default]\nregion = one\ns3 =\n  max_bandwidth = 1\n[profile work]\nregion=two # near\n"), 0o600))
	check(t, os.WriteFile(home+"/.aws/credentials", []byte("\ufeff[default]\r\naws_access_key_id = A\r\naws_secret_access_key = a\r\n\r\n[work]\r\naws_access_key_id=B\r\naws_secret_access_key=b\r\naws_session_token=t/+==\r\n"), 0o600))
	signedWith(t, variables{"HOME": home}, "A", "one", "")
	signedWith(t, variables{"HOME": home, "AWS_PROFILE": "work"}, "B", "two", "t/+==")
	signedWith(t, variables{"HOME": home, "AWS_REGION": "three", "AWS_ACCESS_KEY_ID": "C", "AWS_SECRET_ACCESS_KEY": "c", "AWS_SESSION_TOKEN": "u"}, "C", "three", "u")
}

func TestWebIdentityIsRenewed(t *testing.T) {
	var exchanges atomic.Int32
	sts, file := serve(t, func(w http.ResponseWriter, r *http.Request) {
		exchanges.Add(1)
		life, err := time.ParseDuration(r.FormValue("WebIdentityToken"))
		if err != nil || r.FormValue("RoleArn") != "role" {
			t.Errorf("STS got %v", r.Form)
		}
		fmt.Fprintf(w, `<R><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>W</AccessKeyId><SecretAccessKey>w</SecretAccessKey><SessionToken>t</SessionToken>
			<Expiration>%s</Expiration></Credentials></AssumeRoleWithWebIdentityResult></R>`, time.Now().Add(life).Format(time.RFC3339))
	}), t.TempDir()+"/token"
	check(t, os.WriteFile(file, []byte("1m\n"), 0o600))
	b := signedWith(t, variables{"AWS_ENDPOINT_URL_STS": sts.URL, "AWS_WEB_IDENTITY_TOKEN_FILE": file, "AWS_ROLE_ARN": "role"}, "W", "us-east-1", "t")
	check(t, os.Remove(file))
	everyCallFails(t, b, "AWS_WEB_IDENTITY_TOKEN_FILE")
	check(t, os.WriteFile(file, []byte("1h"), 0o600))
	for range 3 {
		check(t, b.Put(t.Context(), "a", nil))
	}
	if exchanges.Load() != 2 {
		t.Errorf("the token was exchanged %d times, want 2", exchanges.Load())
	}
}

// The metadata service here is the test's own, on loopback.
func TestInstanceRoleOnlyIfAsked(t *testing.T) {
	service := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"PUT /latest/api/token ":                                   "pass",
			"GET /latest/meta-data/iam/security-credentials/ pass":     "role\n",
			"GET /latest/meta-data/iam/security-credentials/role pass": `{"AccessKeyId": "I", "SecretAccessKey": "i", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}`,
		}[r.Method+" "+r.URL.Path+" "+r.Header.Get("X-Aws-Ec2-Metadata-Token")])
	})
	env := variables{"AWS_ENDPOINT_URL": service.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT": service.URL}
	_, err := Open("s3://record", env.get)
	refused(t, err, "no AWS credentials")
	env["AWS_EC2_METADATA_DISABLED"] = "false"
	signedWith(t, env, "I", "us-east-1", "t")
}
