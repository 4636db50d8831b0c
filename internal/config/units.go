package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const sizeUnits = "kmgt"

// ParseSize reads a size such as 5G, 5 GB or 5GiB. Every spelling counts in powers of 1024.
func ParseSize(text string) (int64, error) {
	number, unit := cutNumber(squeeze(text))
	value, err := strconv.ParseFloat(number, 64)
	unit = strings.TrimSuffix(unit, "b")
	if len(unit) == 2 {
		unit = strings.TrimSuffix(unit, "i")
	}
	power := 0
	if unit != "" {
		power = strings.Index(sizeUnits, unit) + 1
	}
	value *= math.Pow(1024, float64(power))
	if err != nil || len(unit) > 1 || (unit != "" && power == 0) || value >= math.MaxInt64 {
		return 0, errors.New("use a size such as 500M or 5G")
	}
	return int64(value), nil
}

func formatSize(size int64) string {
	unit := ""
	for _, next := range strings.ToUpper(sizeUnits) {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, string(next)
	}
	return fmt.Sprint(size, unit)
}

// ParseDuration reads a time such as 90s, 1h30m or 7d. A bare number counts seconds.
func ParseDuration(text string) (time.Duration, error) {
	problem := errors.New("use a time such as 90s, 10m, 1h30m or 7d")
	rest := squeeze(text)
	if _, unit := cutNumber(rest); unit == "" {
		rest += "s"
	}
	total := 0.0
	for rest != "" {
		number, tail := cutNumber(rest)
		rest = strings.TrimLeftFunc(tail, unicode.IsLetter)
		value, err := strconv.ParseFloat(number, 64)
		unit := timeUnit(strings.TrimSuffix(tail, rest))
		if err != nil || unit == 0 {
			return 0, problem
		}
		total += value * float64(unit)
	}
	if total >= math.MaxInt64/2 { // with room for rounding
		return 0, problem
	}
	return time.Duration(math.Round(total)), nil
}

func timeUnit(word string) time.Duration {
	switch word {
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	case "w", "week", "weeks":
		return 7 * 24 * time.Hour
	}
	return 0
}

func formatDuration(d time.Duration) string {
	text := d.Round(time.Millisecond).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// squeeze drops spaces and capitals. A space between digits stays, so that "1 5G" is never read as 15G.
func squeeze(text string) string {
	var squeezed string
	for _, word := range strings.Fields(strings.ToLower(text)) {
		if number, _ := cutNumber(word); number != "" && strings.TrimRight(squeezed, "0123456789.") != squeezed {
			squeezed += " "
		}
		squeezed += word
	}
	return squeezed
}

func cutNumber(text string) (number, rest string) {
	rest = strings.TrimLeft(text, "0123456789.")
	return text[:len(text)-len(rest)], rest
}
