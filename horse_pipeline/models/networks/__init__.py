"""Plain torch modules. Shapes are noted as (R)aces, (N) slots, (F)eatures, (W)idth and (H)eads."""
