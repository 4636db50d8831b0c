package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/store/storeurl"
)

// cleanStore takes a directory, or the URL of a remote store.
func cleanStore(text, base string) (string, error) {
	// Python's pathlib makes s3:/bucket of a URL.
	if storeurl.IsMistyped(text) || (strings.HasPrefix(text, "s3:/") && !storeurl.Is(text)) {
		return "", errors.New("put :// after a URL's scheme, and only a colon between two stores")
	}
	if !storeurl.Is(text) {
		return cleanPath(text, base)
	}
	u, err := storeurl.Parse(text)
	return u.WithPassword(), err
}

// split divides the text of a list into its items.
func (o Option) split(text string) []string {
	if o.isPath {
		return storeurl.Split(text)
	}
	return strings.FieldsFunc(text, func(r rune) bool { return string(r) == o.Separator })
}

// shown hides the passwords in a checked text.
func (o Option) shown(text string) string {
	switch {
	case !o.isPath:
		return text
	case o.Separator == "":
		return hidePassword(text)
	}
	items := o.split(text)
	for i, item := range items {
		items[i] = hidePassword(item)
	}
	return strings.Join(items, o.Separator)
}

// HidePasswords copies the result of Values.Texts, for a reader that opens no store.
func HidePasswords(texts map[string]string) map[string]string {
	shown := make(map[string]string, len(texts))
	for _, option := range Options() {
		shown[option.Name] = option.shown(texts[option.Name])
	}
	return shown
}

func hidePassword(location string) string {
	if !storeurl.Is(location) {
		return location
	}
	u, _ := storeurl.Parse(location)
	return u.String()
}

// setStores keeps the locations that may be shown apart from those that open the stores.
func (s *Settings) setStores(store, readStores string) {
	s.Store = hidePassword(store)
	locations := storeurl.Split(readStores)
	for _, location := range locations {
		s.ReadStores = append(s.ReadStores, hidePassword(location))
	}
	for _, location := range append(locations, store) {
		if shown := hidePassword(location); shown != location {
			if s.withPasswords == nil {
				s.withPasswords = map[string]string{}
			}
			s.withPasswords[shown] = location
		}
	}
}

// WithPassword turns the store, or one of the read stores, into the location that opens it. Never show that.
func (s Settings) WithPassword(location string) string {
	if whole, found := s.withPasswords[location]; found {
		return whole
	}
	return location
}

// HasRemoteStore reports whether the store or a read store is on a server.
func (s Settings) HasRemoteStore() bool {
	return storeurl.Is(s.Store) || slices.ContainsFunc(s.ReadStores, storeurl.Is)
}
