"""What people read: plans, scores, explanations, the HTML report and the model card."""
