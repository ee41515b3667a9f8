package syncer

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"clawrun/internal/base/safefs"
)

// pseudonyms stand for names. Without the key, nobody can check a guess at a name.
type pseudonyms struct {
	key []byte
	// known has the pseudonym of each name that is looked for in every text, by its lower case.
	known map[string]string
}

func (r *run) openPseudonyms(device string) (*pseudonyms, error) {
	key, err := pseudonymKey(filepath.Join(filepath.Dir(r.Home.Chains()), "pseudonym_key"))
	if err != nil {
		return nil, err
	}
	p := &pseudonyms{key: key, known: map[string]string{}}
	host, _ := os.Hostname() // The kernel always has one.
	short, _, _ := strings.Cut(host, ".")
	p.learnHost(p.known, short)
	p.learnHost(p.known, host)
	p.learnHost(p.known, device)
	accounts, _ := os.ReadFile("/etc/passwd") // Each record names its own user too.
	p.learnAccounts(string(accounts), r.UID)
	p.learnHome(r.Getenv("HOME"))
	return p, nil
}

// pseudonymKey reads the key, and makes one the first time.
func pseudonymKey(name string) ([]byte, error) {
	turn, err := safefs.Lock(name+".lock", time.Minute)
	if err != nil {
		return nil, err
	}
	defer func() { _ = turn.Close() }()
	key, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		key = []byte(rand.Text() + rand.Text() + "\n")
		err = safefs.WriteDurably(name, key)
	}
	const shortest = 32
	if key = bytes.TrimSpace(bytes.TrimPrefix(key, []byte("\ufeff"))); err == nil && len(key) < shortest {
		err = fmt.Errorf("the key in %s is shorter than %d characters; put the team's key there, or remove the file to get a new one", name, shortest)
	}
	return key, err
}

// learnAccounts adds the user's account, and those of other people, from the text of /etc/passwd.
func (p *pseudonyms) learnAccounts(passwd string, own int) {
	const firstPerson, nobody = 1000, 65534
	for line := range strings.Lines(passwd) {
		entry := strings.Split(line, ":")
		if len(entry) < 6 {
			continue
		}
		if uid, err := strconv.Atoi(entry[2]); err == nil && (uid == own || uid >= firstPerson && uid != nobody) {
			fullName, _, _ := strings.Cut(entry[4], ",")
			learn(p.known, fullName, p.person(entry[0]))
			learn(p.known, entry[0], p.person(entry[0]))
			p.learnHome(entry[5])
		}
	}
}

func (p *pseudonyms) learnHome(dir string) {
	if dir = path.Clean(dir); path.IsAbs(dir) && dir != "/" {
		learn(p.known, dir, "/home/"+p.person(path.Base(dir)))
	}
}

func (p *pseudonyms) learnHost(known map[string]string, name string) {
	if pseudonym := p.host(name); pseudonym != name {
		learn(known, name, pseudonym)
	}
}

func learn(known map[string]string, name, pseudonym string) {
	if name != "" {
		known[strings.ToLower(name)] = pseudonym
	}
}

func (p *pseudonyms) of(kind, name string) string {
	if name == "" {
		return ""
	}
	mac := hmac.New(sha256.New, p.key)
	fmt.Fprintf(mac, "%s\x00%s", kind, strings.ToLower(name))
	return fmt.Sprintf("%s-%x", kind, mac.Sum(nil)[:6])
}

// person returns the pseudonym of a user's name or an e-mail address.
func (p *pseudonyms) person(name string) string {
	if user, host, isAddress := strings.Cut(name, "@"); isAddress {
		return p.of("user", user) + "@" + p.host(host)
	}
	return p.of("user", name)
}

// host returns the pseudonym of a host's name or address. The loopback says nothing about anyone, and stays.
func (p *pseudonyms) host(name string) string {
	address, err := netip.ParseAddr(strings.Trim(name, "[]"))
	if strings.EqualFold(name, "localhost") || err == nil && (address.IsLoopback() || address.IsUnspecified()) {
		return name
	}
	return p.of("host", strings.TrimSuffix(strings.Trim(name, "[]"), "."))
}

// longestFirst orders names so that none is taken for the start of another.
func longestFirst(names []string) []string {
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return names
}
