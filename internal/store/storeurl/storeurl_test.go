package storeurl

import (
	"slices"
	"strings"
	"testing"
)

func TestURLsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]URL{
		"s3://bucket":                       {Scheme: "s3", Host: "bucket"},
		" S3://bucket//a b/é/ ":             {Scheme: "s3", Host: "bucket", Path: "a b/é"},
		"redis://cache":                     {Scheme: "redis", Host: "cache:6379", Path: "0"},
		"rediss://[::1]:7000/3":             {Scheme: "rediss", Host: "[::1]:7000", Path: "3"},
		"valkey://secret@cache/":            {"valkey", "", "secret", "cache:6379", "0"},
		"valkey://me:a%2Fb@cache:1/2":       {"valkey", "me", "a/b", "cache:1", "2"},
		"valkey://:a/b+c=#?@:100%@cache:12": {"valkey", "", "a/b+c=#?@:100%", "cache:12", "0"},
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s gave %#v, %v", text, got, err)
		}
	}
}

func TestNoErrorRepeatsASecret(t *testing.T) {
	for _, text := range []string{
		"s3://key:hunter2@bucket", "s3://key:hunter2/x@bucket", "s3://bucket/a?secret=hunter2", "https://me:hunter2@host/bucket",
		"redis://:hunter2", "redis://me:hunter2", "redis://:hunter2@", "redis://host?password=hunter2", "redis://:hunter2@host:99999",
		"redis://:hunter2@host/zero", "redis://:hunter2\n@host", "s3://", "s3://host:9000/bucket", "s3://bucket/../other",
	} {
		items := Split(text)
		if _, err := Parse(items[0]); len(items) != 1 || err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %q, %v", text, items, err)
		}
	}
}

func TestAListIsSplitBetweenItsItems(t *testing.T) {
	for _, items := range [][]string{
		{"/a", "b", "~/c"},
		{"/a", "s3://bucket/prefix", "relative", "s3://bucket", "s3://other", "/b"},
		{"redis://host:6379", "/home/me@site/store"},
		{"redis://host", "/a", "valkey://:secret@host", "rediss://me:a/b:c@[::1]:1/2", "/home/me@site/store"},
		{"redis://me:/secret@host/0", "s3://bucket"},
	} {
		if got := Split(":" + strings.Join(items, ":") + ":"); !slices.Equal(got, items) {
			t.Errorf("want %q, got %q", items, got)
		}
	}
}

func FuzzURLs(f *testing.F) {
	f.Add("/a:s3://bucket/prefix:valkey://me:a/b@[::1]:1/2")
	f.Fuzz(func(t *testing.T, list string) {
		for _, item := range Split(list) {
			u, err := Parse(item)
			if !Is(item) || err != nil {
				continue
			}
			if again, err := Parse(u.WithPassword()); again != u || err != nil {
				t.Fatalf("%#v came back as %#v, %v", u, again, err)
			}
			if shown, _ := Parse(u.String()); u.Password != "" && shown.Password != "xxxxx" {
				t.Fatalf("%s shows its password", u)
			}
		}
	})
}
