"""Spectral features, onsets and time warping of a pulsed tone."""

import librosa
import numpy as np
import probe  # noqa: F401
from show import show

time = np.arange(22050) / 22050
sound = np.sin(2 * np.pi * 440 * time) * (np.sin(2 * np.pi * 4 * time) > 0)
chroma = librosa.feature.chroma_stft(y=sound)
show(
    librosa.feature.mfcc(y=sound),
    librosa.zero_crossings(sound),
    librosa.onset.onset_detect(y=sound),
    librosa.sequence.dtw(chroma, chroma[:, ::-1])[0],
)
