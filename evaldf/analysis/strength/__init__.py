"""The numerical side of Bradley-Terry: arrays in, log-strengths and their covariance out."""
