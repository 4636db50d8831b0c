package config

import (
	"testing"
	"time"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"5G": 5 << 30, "5 GB": 5 << 30, "5GiB": 5 << 30, "5gi": 5 << 30, "5\u00a0G": 5 << 30,
		"1.5k": 1536, "100": 100, "100 B": 100, "0": 0,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "G", "-1G", "1,5G", "1 5G", "5X", "5GG", "1e3", "99999999T", "1.2.3"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q gave %d", text, got)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "90": 90 * time.Second, "1h30m": 90 * time.Minute, "1 Hour 30 min": 90 * time.Minute,
		"7D": 7 * 24 * time.Hour, "0": 0, "2.5ms": 2500 * time.Microsecond,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "s", "-1s", "1h30", "1 30m", "10:00", "1mo", "999999w"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func FuzzUnits(f *testing.F) {
	for _, seed := range []string{"5 GiB", "1h30m", "0.001", "8388607T", "15000w"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := ParseSize(text); err == nil {
			if again, err := ParseSize(formatSize(size)); size < 0 || again != size || err != nil {
				t.Errorf("the size %q is %d, and then %d, %v", text, size, again, err)
			}
		}
		if duration, err := ParseDuration(text); err == nil {
			if again, err := ParseDuration(formatDuration(duration)); duration < 0 || (again-duration).Abs() > time.Millisecond || err != nil {
				t.Errorf("the time %q is %v, and then %v, %v", text, duration, again, err)
			}
		}
	})
}
