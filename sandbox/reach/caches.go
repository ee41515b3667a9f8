package reach

// CacheLayer is the lasting upper directory of the overlay on a cache or prefix, which has the userxattr option.
type CacheLayer struct{ Root, Upper string }
