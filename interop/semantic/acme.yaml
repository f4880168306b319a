name: acme
description: The insurer of data.world's ACME benchmark, on its original tables.

datasets:
  - { name: policy, source: acme.policy, primary_key: [policy_identifier] }
  - { name: policy_amount, source: acme.policy_amount, primary_key: [policy_amount_identifier] }
  - { name: premium, source: acme.premium, primary_key: [policy_amount_identifier] }
  - { name: coverage, source: acme.policy_coverage_detail, primary_key: [policy_coverage_detail_identifier] }
  - name: party_role
    source: acme.agreement_party_role
    primary_key: [agreement_identifier, party_identifier, party_role_code]
    fields:
      - { name: party_role_code, description: "PH for the policy holder, AG for the agent" }
  - name: agent
    source: SELECT * FROM acme.agreement_party_role WHERE party_role_code = 'AG'
    primary_key: [agreement_identifier, party_identifier]
  - name: holder
    source: SELECT * FROM acme.agreement_party_role WHERE party_role_code = 'PH'
    primary_key: [agreement_identifier, party_identifier]
  - { name: catastrophe, source: acme.catastrophe, primary_key: [catastrophe_identifier] }
  - { name: claim, source: acme.claim, primary_key: [claim_identifier] }
  - { name: claim_coverage, source: acme.claim_coverage }
  - { name: claim_amount, source: acme.claim_amount, primary_key: [claim_amount_identifier] }
  - { name: loss_payment, source: acme.loss_payment, primary_key: [claim_amount_identifier] }
  - { name: loss_reserve, source: acme.loss_reserve, primary_key: [claim_amount_identifier] }
  - { name: expense_payment, source: acme.expense_payment, primary_key: [claim_amount_identifier] }
  - { name: expense_reserve, source: acme.expense_reserve, primary_key: [claim_amount_identifier] }

relationships:
  - {
      name: amount_policy,
      from: policy_amount,
      to: policy,
      from_columns: [policy_identifier],
      to_columns: [policy_identifier],
    }
  - {
      name: as_premium,
      from: policy_amount,
      to: premium,
      from_columns: [policy_amount_identifier],
      to_columns: [policy_amount_identifier],
    }
  - {
      name: covered_policy,
      from: coverage,
      to: policy,
      from_columns: [policy_identifier],
      to_columns: [policy_identifier],
    }
  - {
      name: role_policy,
      from: party_role,
      to: policy,
      from_columns: [agreement_identifier],
      to_columns: [policy_identifier],
    }
  - {
      name: covered_claim,
      from: claim_coverage,
      to: claim,
      from_columns: [claim_identifier],
      to_columns: [claim_identifier],
    }
  - {
      name: claimed_coverage,
      from: claim_coverage,
      to: coverage,
      from_columns: [policy_coverage_detail_identifier],
      to_columns: [policy_coverage_detail_identifier],
    }
  - {
      name: amount_claim,
      from: claim_amount,
      to: claim,
      from_columns: [claim_identifier],
      to_columns: [claim_identifier],
    }
  - {
      name: as_payment,
      from: claim_amount,
      to: loss_payment,
      from_columns: [claim_amount_identifier],
      to_columns: [claim_amount_identifier],
    }
  - {
      name: as_reserve,
      from: claim_amount,
      to: loss_reserve,
      from_columns: [claim_amount_identifier],
      to_columns: [claim_amount_identifier],
    }
  - {
      name: as_expense_payment,
      from: claim_amount,
      to: expense_payment,
      from_columns: [claim_amount_identifier],
      to_columns: [claim_amount_identifier],
    }
  - {
      name: as_expense_reserve,
      from: claim_amount,
      to: expense_reserve,
      from_columns: [claim_amount_identifier],
      to_columns: [claim_amount_identifier],
    }
  - {
      name: amount_coverage,
      from: policy_amount,
      to: coverage,
      from_columns: [policy_coverage_detail_identifier],
      to_columns: [policy_coverage_detail_identifier],
    }
  - { name: sold, from: agent, to: policy, from_columns: [agreement_identifier], to_columns: [policy_identifier] }
  - { name: held, from: holder, to: policy, from_columns: [agreement_identifier], to_columns: [policy_identifier] }
  - {
      name: cause,
      from: claim,
      to: catastrophe,
      from_columns: [catastrophe_identifier],
      to_columns: [catastrophe_identifier],
    }

metrics:
  - { name: policies, expression: count(policy.policy_identifier) }
  - { name: claims, expression: count(claim.claim_identifier) }
  - { name: days_to_settle, expression: "avg(date_diff('day', claim.claim_open_date, claim.claim_close_date))" }
  - {
      name: premiums,
      expression: sum(policy_amount.policy_amount),
      filter: premium.policy_amount_identifier IS NOT NULL,
    }
  - { name: average_policy_size, expression: premiums / policies }
  - {
      name: loss_payments,
      expression: sum(claim_amount.claim_amount),
      filter: loss_payment.claim_amount_identifier IS NOT NULL,
    }
  - {
      name: loss_reserves,
      expression: sum(claim_amount.claim_amount),
      filter: loss_reserve.claim_amount_identifier IS NOT NULL,
    }
  - { name: losses, expression: loss_payments + loss_reserves }
  - name: expense_payments
    expression: sum(claim_amount.claim_amount)
    filter: expense_payment.claim_amount_identifier IS NOT NULL
  - name: expense_reserves
    expression: sum(claim_amount.claim_amount)
    filter: expense_reserve.claim_amount_identifier IS NOT NULL
  - { name: total_loss, expression: losses + expense_payments + expense_reserves }
  - { name: average_loss, expression: "avg(per(claim, total_loss))" }
  - name: claimed_premiums
    description: The premiums of the coverages that have a claim. The benchmark sets losses against these alone.
    expression: premiums
    filter: claim.claim_identifier IS NOT NULL
  - { name: loss_ratio, expression: total_loss / claimed_premiums }
