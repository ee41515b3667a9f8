package chain

import (
	"fmt"
	"strconv"
	"strings"
)

// HeadsFolder has an object for each device, named by its ID.
const HeadsFolder = "heads"

const (
	devicesFolder   = "devices"
	witnessesFolder = "witnesses"

	records  = "records"
	stamps   = "stamps"
	losses   = "losses"
	contents = "contents"
)

func headName(device string) string { return HeadsFolder + "/" + device }

func folder(device, kind string) string { return devicesFolder + "/" + device + "/" + kind }

func numbered(device, kind string, n uint64) string { return folder(device, kind) + "/" + digits(n) }

func digits(n uint64) string { return fmt.Sprintf("%012d", n) }

// numberOf is the reverse of numbered.
func numberOf(name, device, kind string) (uint64, bool) {
	n, err := strconv.ParseUint(strings.TrimPrefix(name, folder(device, kind)+"/"), 10, 64)
	return n, err == nil && n <= maxCount && name == numbered(device, kind, n)
}

// span names the records from first up to count.
func span(first, count uint64) string {
	if count == first+1 {
		return fmt.Sprint("record ", first)
	}
	return fmt.Sprintf("records %d to %d", first, count-1)
}
