package config

import "strings"

// Suggest returns "did you mean X?" for the candidate nearest to a mistyped word, or else lists them all.
func Suggest(word string, candidates []string) string {
	shared := sharedPrefix(candidates)
	word = strings.TrimPrefix(strings.ToLower(word), shared)
	best, least := "", 4
	for _, candidate := range candidates {
		lower := strings.TrimPrefix(strings.ToLower(candidate), shared)
		distance, allowed := editDistance(word, lower), min(max(len(lower)/3, 2), len(lower)-1)
		if strings.HasPrefix(word, lower) || (len(word) > 3 && strings.Contains(lower, word)) {
			distance = min(distance, 2)
		}
		if distance < least && distance <= allowed {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return "the valid ones are " + strings.Join(candidates, ", ")
	}
	return "did you mean " + best + "?"
}

// sharedPrefix finds a start such as JITONCE_ or --, which would make every candidate look near.
func sharedPrefix(candidates []string) string {
	for _, prefix := range []string{Prefix, "--"} {
		if len(candidates) > 0 && strings.HasPrefix(candidates[0], prefix) {
			return strings.ToLower(prefix)
		}
	}
	return ""
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
