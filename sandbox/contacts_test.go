package sandbox

import (
	"net/netip"
	"testing"
)

func TestManyFetchesDoNotHideAService(t *testing.T) {
	var a attempts
	service := netip.MustParseAddrPort("127.0.0.1:6379")
	a.noteDial(service)
	for i := range 2 * mostContacts {
		a.noteDial(netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), 443))
	}
	if len(a.dialled) != mostContacts || a.dialled[0].target != service {
		t.Errorf("%d are kept, and the first is %v", len(a.dialled), a.dialled[0].target)
	}
}
