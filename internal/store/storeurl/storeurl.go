// Package storeurl reads the URLs that name remote stores. They may hold a password, so no error repeats any part of one.
//
// It does not use url.Parse, because people paste passwords as they are, and those often hold / # or ?.
package storeurl

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// A URL is s3://bucket/prefix, or valkey://user:password@host:port/db under one of that service's schemes.
type URL struct {
	Scheme         string // in lower case
	User, Password string
	Host           string // a bucket, or a host and its port
	Path           string // a prefix or a database's number, with no slash at either end
}

// Is reports whether text is meant as a URL, and not as a path.
func Is(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && scheme != "" && !strings.ContainsAny(scheme, "/:")
}

const (
	hostPattern = `(\[[0-9A-Fa-f:.]+\]|[\w.-]+)`
	portPattern = `(?::(\d+))`
	dbPattern   = `(?:/(\d*)/?)`
)

// Every `jitonce run` starts this package, so a pattern is compiled only when it is needed.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	bucket = lazily(`^[\w.-]+$`)
	server = lazily(`^` + hostPattern + portPattern + `?` + dbPattern + `?$`)
)

// Parse reads a text for which Is is true. Its error says what to write instead.
func Parse(text string) (URL, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	if !utf8.ValidString(rest) || strings.ContainsFunc(rest, unicode.IsControl) {
		return URL{}, errors.New("take out the line break or other special character")
	}
	switch scheme = strings.ToLower(scheme); scheme {
	case "s3":
		return parseS3(rest)
	case "redis", "rediss", "valkey", "valkeys":
		return parseValkey(scheme, rest)
	}
	return URL{}, errors.New("use a directory, s3://bucket/prefix or valkey://host:port/db; " +
		"for another S3 service than AWS, also set AWS_ENDPOINT_URL")
}

func parseS3(rest string) (URL, error) {
	name, path, _ := strings.Cut(rest, "/")
	folders := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	switch {
	case strings.ContainsAny(name, ":@") || strings.Contains(path, "?"):
		return URL{}, errors.New("write s3://bucket/prefix alone; the server goes in AWS_ENDPOINT_URL, " +
			"the region in AWS_REGION, and keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case !bucket().MatchString(name):
		return URL{}, errors.New("name a bucket, as in s3://bucket/prefix")
	}
	for _, folder := range folders {
		if folder == "." || folder == ".." || folder != strings.TrimSpace(folder) {
			return URL{}, errors.New("give the prefix without . or .., and with no space beside a slash")
		}
	}
	return URL{Scheme: "s3", Host: name, Path: strings.Join(folders, "/")}, nil
}

func parseValkey(scheme, rest string) (URL, error) {
	u := URL{Scheme: scheme}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		user, password, hasUser := strings.Cut(rest[:at], ":")
		if !hasUser { // as valkey-cli and ccache read it
			user, password = "", user
		}
		u.User, u.Password, rest = unescape(user), unescape(password), rest[at+1:]
	}
	if found := server().FindStringSubmatch(rest); found != nil {
		port, portErr := strconv.ParseUint(cmp.Or(found[2], "6379"), 10, 16)
		db, dbErr := strconv.ParseUint(cmp.Or(found[3], "0"), 10, 31)
		if portErr == nil && dbErr == nil {
			u.Host, u.Path = found[1]+":"+strconv.FormatUint(port, 10), strconv.FormatUint(db, 10)
			return u, nil
		}
	}
	return URL{}, errors.New("write it as " + scheme + "://host:port/db or " + scheme + "://user:password@host:port/db, " +
		"where the port and the database are numbers")
}

// unescape leaves a text as it is if a percent sign in it starts no escape.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// String hides the password.
func (u URL) String() string {
	if u.Password != "" {
		u.Password = "xxxxx"
	}
	return u.WithPassword()
}

// WithPassword is the spelling that Parse reads back.
func (u URL) WithPassword() string {
	login := ""
	if u.User+u.Password != "" {
		login = url.UserPassword(u.User, u.Password).String() + "@"
	}
	return strings.TrimSuffix(u.Scheme+"://"+login+u.Host+"/"+u.Path, "/")
}

// A server's URL may hold colons of its own, so its end is found by its form. That is a host with a port or a database,
// or else a login up to the first @ that a host follows.
var serverInList = lazily(`^(?i:\s*(?:redis|valkey)s?)://(?:` +
	hostPattern + `(?:` + portPattern + dbPattern + `?|` + dbPattern + `)|` +
	`(?:[^:]|:[^/]|:/[^/])*?:?@` + hostPattern + portPattern + `?` + dbPattern + `?)\s*(?::|$)`)

var mistyped = lazily(`(?i)[^\s:]\s*[\s,;](s3|(redis|valkey)s?)://|(^|[\s:,;])(redis|valkey)s?(::|:/[^/]|//).*@`)

// IsMistyped recognises a URL that follows a comma or a space, and a login after too few slashes or no colon.
// Those would pass for paths, which are shown.
func IsMistyped(text string) bool {
	return (strings.Contains(text, "://") || strings.Contains(text, "@")) && mistyped().MatchString(text)
}

// Split divides a list of paths and URLs at the colons between them, and leaves out empty items.
// A list that IsMistyped stays whole.
func Split(list string) (items []string) {
	if IsMistyped(list) {
		return []string{list}
	}
	for list != "" {
		var item string
		if Is(list) {
			item, list = cutURL(list)
		} else {
			item, list, _ = strings.Cut(list, ":")
		}
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// cutURL takes the whole list for a URL that is malformed, so that no part of a password can pass for a path.
func cutURL(list string) (item, rest string) {
	if item = serverInList().FindString(list); item != "" {
		return strings.TrimSuffix(item, ":"), list[len(item):]
	}
	scheme, path, _ := strings.Cut(list, "://")
	path, rest, _ = strings.Cut(path, ":")
	// What follows a bare bucket or host must not look like the rest of user:password, or like a port.
	if !strings.Contains(path, "/") && rest != "" && !Is(rest) && !strings.ContainsAny(rest[:1], "/~.") {
		return list, ""
	}
	return scheme + "://" + path, rest
}
