package entry

import "testing"

// A changed digest would orphan every entry in every store, so never update these.
func TestDigestsStayAsTheyWereReleased(t *testing.T) {
	for want, key := range map[string]Key{
		"df3f619804a92fdb4057192dc43dd748ea778adc52bc498ce80524c014b81119": {},
		"7241d0c653526cad1e627ef28d7626fa0c265c9c8a2525963a97fb858c9e1ffc": {Runtime: "numba", Name: "not part of the digest"},
		"f5009612235dbbd2b6cceb05ae9a9b03f08991575c71ac6833f1faa312ec5388": {Runtime: "pocl", Parts: map[string]string{
			"program": "ä\x00b", PartFlavour: "x86-64-v3-1a2b3c4d", PartSalt: "", "Zone": "upper case sorts first",
		}},
	} {
		if got := key.Digest().String(); got != want {
			t.Errorf("%+v has the digest %s, not %s", key, got, want)
		}
	}
}
