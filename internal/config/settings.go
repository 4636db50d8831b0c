package config

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Mode says what a program may read from and write to the caches.
type Mode string

// The modes; docs/settings.md describes each.
const (
	Normal   Mode = "normal"
	ReadOnly Mode = "readonly"
	Rank0    Mode = "rank0"
	Recache  Mode = "recache"
	NoCache  Mode = "nocache"
	Bypass   Mode = "bypass"
)

// Settings are the resolved options.
type Settings struct {
	Store      string // this and the read stores may be shown; see WithPassword
	ReadStores []string
	GroupStore bool
	TrustStore bool
	Local      string
	Mode       Mode
	Runtimes   []string // each "+name" or "-name"
	Numba      string
	Salt       string
	MaxWait    time.Duration
	Ahead      int
	MaxSize    int64
	HangAfter  time.Duration
	OnHang     string
	Isolate    map[string]string  // a runtime's name, and its cache variable
	Builders   map[string]Builder // by the tool's name; nil if there are none
	Log        bool
	Summary    bool

	withPasswords map[string]string
}

// A Builder names the variables of a tool that runs a C compiler. Any may be empty.
type Builder struct{ Directory, CC, CXX string }

// Parse converts texts that Values.Set has checked.
func Parse(texts map[string]string) Settings {
	list := func(name string, separator rune) []string {
		return strings.FieldsFunc(texts[name], func(r rune) bool { return r == separator })
	}
	settings := Settings{
		GroupStore: texts["group_store"] == "true",
		TrustStore: texts["trust_store"] == "true",
		Local:      texts["local"],
		Mode:       Mode(texts["mode"]),
		Runtimes:   list("runtimes", ','),
		Numba:      texts["numba"],
		Salt:       texts["salt"],
		OnHang:     texts["on_hang"],
		Isolate:    map[string]string{},
		Log:        texts["log"] == "true",
		Summary:    texts["summary"] == "true",
	}
	settings.setStores(texts["store"], texts["read_stores"])
	settings.MaxWait, _ = ParseDuration(texts["max_wait"])
	settings.Ahead, _ = strconv.Atoi(texts["ahead"])
	settings.MaxSize, _ = ParseSize(texts["max_size"])
	settings.HangAfter, _ = ParseDuration(texts["hang_after"])
	for _, pair := range list("isolate", ',') {
		name, variable, _ := strings.Cut(pair, "=")
		settings.Isolate[name] = variable
	}
	for _, pair := range list("builders", ',') {
		settings.addBuilder(pair)
	}
	return settings
}

// addBuilder takes an item such as mytool.cc=MYTOOL_CC.
func (s *Settings) addBuilder(pair string) {
	key, variable, _ := strings.Cut(pair, "=")
	name, role, _ := strings.Cut(key, ".")
	builder := s.Builders[name]
	switch role {
	case "directory":
		builder.Directory = variable
	case "cc":
		builder.CC = variable
	case "cxx":
		builder.CXX = variable
	}
	if s.Builders == nil {
		s.Builders = map[string]Builder{}
	}
	s.Builders[name] = builder
}

// LeavesAlone reports whether the user turned a runtime off.
func (s Settings) LeavesAlone(runtime string) bool { return slices.Contains(s.Runtimes, "-"+runtime) }

// AsksFor reports whether the user wants a runtime handled even if it is not detected.
func (s Settings) AsksFor(runtime string) bool { return slices.Contains(s.Runtimes, "+"+runtime) }
