package ceiling

import "clawrun/internal/config/settings"

// Sync is the user's [sync] with the ceiling's over it.
type Sync struct {
	settings.Sync
	// These mark the values that the ceiling has set, which no argument or flag may change.
	FixedURL, FixedAnonymize, FixedContents bool
}

// LoadSync returns what the user's settings file and this machine's ceiling say together.
func LoadSync(settingsFile string) (Sync, error) {
	c, err := Load()
	if err != nil {
		return Sync{}, err
	}
	return c.Sync(settingsFile)
}

// Sync returns the ceiling's [sync] over that of the user's settings file.
func (c *Ceiling) Sync(settingsFile string) (Sync, error) {
	own, err := settings.LoadSync(settingsFile)
	// A fault in the user's file must not be a way to keep the record at home.
	if err != nil && !c.sets("sync.url") {
		return Sync{}, err
	}
	if c == nil {
		return Sync{Sync: own}, nil
	}
	fixed := c.tables.Sync
	if c.sets("sync.url") {
		own.Every, own.Key = "", "" // Nor must an endless interval, or a key that cannot sign.
	}
	take(c, "sync.url", &own.URL, fixed.URL)
	take(c, "sync.anonymize", &own.Anonymize, fixed.Anonymize)
	take(c, "sync.contents", &own.Contents, fixed.Contents)
	take(c, "sync.every", &own.Every, fixed.Every)
	take(c, "sync.device", &own.Device, fixed.Device)
	take(c, "sync.key", &own.Key, fixed.Key)
	take(c, "sync.timestamp_url", &own.TimestampURL, fixed.TimestampURL)
	take(c, "sync.signers", &own.Signers, fixed.Signers)
	return Sync{Sync: own, FixedURL: c.sets("sync.url"), FixedAnonymize: c.sets("sync.anonymize"), FixedContents: c.sets("sync.contents")}, nil
}

func take[T string | bool](c *Ceiling, key string, value *T, fixed T) {
	if c.sets(key) {
		*value = fixed
	}
}
