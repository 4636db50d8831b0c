package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAPasswordOpensItsStoreAndIsNeverShown(t *testing.T) {
	_, dir := project(t, "", `store = "valkey://:${SECRET}@cache"
read_stores = ["site", "s3://bucket/prefix/", "rediss://me:hunter2:1@other:1/2"]`)
	t.Setenv("SECRET", "hunter2/+=")
	values := load(t)
	settings := Parse(values.Texts()) // as an agent gets them
	if want := []string{dir + "/site", "s3://bucket/prefix", "rediss://me:xxxxx@other:1/2"}; !slices.Equal(settings.ReadStores, want) {
		t.Errorf("the read stores are %q", settings.ReadStores)
	}
	for shown, want := range map[string]string{
		settings.Store: "valkey://:hunter2%2F+=@cache:6379/0", settings.ReadStores[2]: "rediss://me:hunter2%3A1@other:1/2",
	} {
		if got := settings.WithPassword(shown); got != want {
			t.Errorf("%s opens %s", shown, got)
		}
	}
	if shown, _ := json.Marshal([]any{values, settings}); strings.Contains(string(shown), "hunter2") {
		t.Errorf("a password shows in %s", shown)
	}
}

func TestAMistakeInAURLDoesNotShowItsPassword(t *testing.T) {
	for _, text := range []string{
		`store = "valkey://:hunter2@cache:port"`, `store = "valkey://:a$hunter2@cache"`, `store = ["valkey://:hunter2@cache"]`,
		`read_stores = "/site:https://me:hunter2@host"`, `read_stores = ["valkey://me:hunter2"]`, `local = "valkey://:hunter2@cache"`,
		`read_stores = "/site,valkey://:hunter2@cache"`, `read_stores = "/site valkey://:hunter2@cache"`, `read_stores = "s3://a/x,s3://b"`,
		`store = "valkey:/:hunter2@cache"`, `store = "valkey//:hunter2@cache"`, `read_stores = "/a:redis:/:hunter2@cache"`, `store = "s3:/a"`,
		`read_stores = "/site,valkey:/:hunter2@cache"`, `store = "valkey::hunter2@cache"`,
	} {
		project(t, "", text)
		_, warnings, err := Load()
		if said := fmt.Sprint(warnings, err); strings.Contains(said, "hunter2") || !strings.Contains(said, "jitonce.toml:1") {
			t.Errorf("%s gave %s", text, said)
		}
	}
}
