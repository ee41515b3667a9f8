module clawrun

go 1.26.8

require (
	github.com/fxamacker/cbor/v2 v2.10.0
	github.com/klauspost/compress v1.21.0
	github.com/moby/sys/user v0.5.1
	github.com/zeebo/blake3 v0.3.0
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.51.0
)

require github.com/x448/float16 v0.8.4 // indirect
