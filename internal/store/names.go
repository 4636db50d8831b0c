package store

import (
	"path"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/entry"
)

// The names of format 1. Each parser accepts only what jitonce writes, so that other people's files are left alone.
const (
	formatFolder  = "v1"
	objectsFolder = "v1/objects"
	packsFolder   = "v1/packs"
	marksFolder   = "v1/marks"
	journalFolder = "v1/journal"
	recipesFolder = "v1/recipes"

	entrySuffix      = ".entry"
	leaseSuffix      = ".lease"
	beatSuffix       = ".beat"
	unstorableSuffix = ".unstorable"
	recordSuffix     = ".record"
	packSuffix       = ".pack"
	pendingSuffix    = ".pending"
	catalogSuffix    = ".catalog"
	journalSuffix    = ".jsonl"
	recipesSuffix    = ".recipes"
	temporarySuffix  = ".tmp"

	epochPrefix   = "epoch."
	revokedPrefix = "aside."
	pinnedPrefix  = "pinned."
	bisectPrefix  = "bisect-"
)

// shard is the folder that holds all the files about a key.
func shard(key entry.Digest) string { return objectsFolder + "/" + key.String()[:2] }

func keyName(key entry.Digest, suffix string) string { return shard(key) + "/" + key.String() + suffix }
func entryName(ref entry.Ref) string                 { return shard(ref.Key) + "/" + ref.String() + entrySuffix }
func markName(name string) string                    { return marksFolder + "/" + name }
func packName(id entry.ID) string                    { return packsFolder + "/" + id.String() + packSuffix }
func journalName(id entry.ID) string                 { return journalFolder + "/" + id.String() + journalSuffix }
func recipesName(id entry.ID) string                 { return recipesFolder + "/" + id.String() + recipesSuffix }
func catalogName(id entry.ID) string                 { return packsFolder + "/" + id.String() + catalogSuffix }

// parseName reads the text between a name's prefix and its suffix.
func parseName[T any](name, prefix, suffix string, parse func(string) (T, error)) (value T, ok bool) {
	text, hasPrefix := strings.CutPrefix(name, prefix)
	text, hasSuffix := strings.CutSuffix(text, suffix)
	if !hasPrefix || !hasSuffix {
		return value, false
	}
	value, err := parse(text)
	return value, err == nil
}

func isName[T any](name, prefix, suffix string, parse func(string) (T, error)) bool {
	_, ok := parseName(name, prefix, suffix, parse)
	return ok
}

func parseEntryName(name string) (entry.Ref, bool) {
	return parseName(name, "", entrySuffix, entry.ParseRef)
}

func isEpoch(name string) bool  { return isName(name, epochPrefix, "", entry.ParseID) }
func isRecord(name string) bool { return isName(name, "", recordSuffix, entry.ParseRef) }

// isTemporary recognises NAME.RANDOM.tmp, which a backend may write on the way to NAME.
func isTemporary(name string) bool {
	stem, found := strings.CutSuffix(name, temporarySuffix)
	if !found {
		return false
	}
	final := strings.TrimSuffix(stem, path.Ext(stem))
	return isName(name, final+".", temporarySuffix, entry.ParseID) &&
		(isName(final, "", entrySuffix, entry.ParseRef) || isRecord(final) || isName(final, "", journalSuffix, entry.ParseID) ||
			isName(final, "", packSuffix, entry.ParseID) || isName(final, "", catalogSuffix, entry.ParseID) || isCheckpoint(final) ||
			isName(final, "", recipesSuffix, entry.ParseID))
}

// isSillyRename recognises the name that an NFS client gives to a file which it removes while that is open.
// The client removes it at the last close, unless its node is lost first.
func isSillyRename(name string) bool {
	digits, found := strings.CutPrefix(name, ".nfs")
	return found && len(digits) >= 16 && strings.Trim(digits, "0123456789abcdef") == ""
}

func isHint(name string) bool {
	return isRecord(name) || isName(name, "", unstorableSuffix, entry.ParseDigest)
}

// isLeftover is true of the names that a living job needs only for a while.
func isLeftover(name string) bool {
	_, isLease := parseLeaseName(name)
	_, _, isPending := parsePendingName(name)
	return isLease || isTemporary(name) || isSillyRename(name) || isPending
}

// pendingName hides a pack whose entries were read under an epoch. See packing.publish.
func pendingName(id entry.ID, epoch string) string {
	return packsFolder + "/" + id.String() + "." + epoch + pendingSuffix
}

func parsePendingName(name string) (id entry.ID, epoch string, ok bool) {
	stem, isPending := strings.CutSuffix(name, pendingSuffix)
	if !isPending {
		return 0, "", false
	}
	text, epoch, _ := strings.Cut(stem, ".")
	id, err := entry.ParseID(text)
	return id, epoch, err == nil && (epoch == "" || isEpoch(epoch))
}

// packsAmong returns the ids of the packs that are not pending.
func packsAmong(names []string) []entry.ID {
	ids := idsIn(names, packSuffix)
	for _, name := range names {
		if pending, _, ok := parsePendingName(name); ok {
			ids = slices.DeleteFunc(ids, func(id entry.ID) bool { return id == pending })
		}
	}
	return ids
}

// idsIn returns the ids of the names that have a suffix, in rising order.
func idsIn(names []string, suffix string) []entry.ID { return idsBetween(names, "", suffix) }

func idsBetween(names []string, prefix, suffix string) (ids []entry.ID) {
	for _, name := range names {
		if id, ok := parseName(name, prefix, suffix, entry.ParseID); ok {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
