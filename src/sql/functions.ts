const names = (list: string): ReadonlySet<string> => new Set(list.trim().split(/\s+/));

export const AGGREGATE_FUNCTIONS = names(`
  any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_max_nulls_last
  arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg bool_and
  bool_or corr count count_if count_star countif covar_pop covar_samp decimal_average entropy favg first fsum
  group_concat histogram histogram_exact kahan_sum kurtosis kurtosis_pop last list listagg lttb mad max max_by mean
  median min min_by mode product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count regr_intercept
  regr_r2 regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness stddev stddev_pop stddev_samp
  string_agg sum sumkahan var_pop var_samp variance variant_group_object
`);

/** Macros among the functions below that stand for aggregates. */
export const AGGREGATE_MACROS = names(
  "geomean geometric_mean json_group_array json_group_object json_group_structure variant_group_array wavg weighted_avg",
);

const WINDOW_FUNCTIONS = names(`
  cume_dist dense_rank fill first_value lag last_value lead nth_value ntile percent_rank rank rank_dense row_number
`);

const SCALAR_FUNCTIONS = names(`
  != !__postfix !~~ !~~* % & && * ** + - ->> / // < <-> << <= <=> <@ = > >= >> @ @> ^ ^@ abs acos acosh add age
  aggregate ago alias apply array_aggr array_aggregate array_append array_apply array_cat array_concat array_contains
  array_cosine_distance array_cosine_similarity array_cross_product array_distance array_distinct array_dot_product
  array_extract array_filter array_grade_up array_has array_has_all array_has_any array_indexof array_inner_product
  array_intersect array_length array_negative_dot_product array_negative_inner_product array_pop_back array_pop_front
  array_position array_prepend array_push_back array_push_front array_reduce array_resize array_reverse
  array_reverse_sort array_select array_slice array_sort array_to_json array_to_string array_to_string_comma_default
  array_transform array_unique array_value array_where array_zip ascii asin asinh assert_true atan atan2 atanh bar
  base64 bin binom bit_count bit_length bit_position bitstring can_cast_implicitly cardinality cast_to_type cbrt ceil
  ceiling century char_length character_length chr concat concat_ws contains cos cosh cot create_sort_key current_date
  current_localtime current_localtimestamp damerau_levenshtein date_add date_diff date_part date_sub date_trunc
  datediff datepart datesub datetrunc day dayname dayofmonth dayofweek dayofyear days_in_month decade decimal_division
  decode degrees divide editdist3 element_at encode ends_with enum_code enum_first enum_last enum_range
  enum_range_boundary epoch epoch_ms epoch_ns epoch_us equi_width_bins era error even exp factorial fdiv filter
  flatten floor fmod format formatreadabledecimalsize formatreadablesize format_bytes from_base64 from_binary from_hex
  from_json from_json_strict gamma gcd gen_random_uuid generate_series generate_subscripts geomean geometric_mean
  get_bit get_current_time get_current_timestamp grade_up greatest greatest_common_divisor hamming hash hex hour
  icu_sort_key if ilike_escape instr is_histogram_other_bin isfinite isinf isnan isodow isoyear jaccard
  jaro_similarity jaro_winkler_similarity json json_array json_array_length json_contains json_deep_merge json_exists
  json_extract json_extract_path json_extract_path_text json_extract_string json_group_array json_group_object
  json_group_structure json_insert json_keys json_merge_patch json_merge_patch_diff json_normalize json_object
  json_pretty json_quote json_remove json_replace json_set json_strip_nulls json_structure json_transform
  json_transform_strict json_type json_valid json_value julian last_day lcase lcm least least_common_multiple left
  left_grapheme len length length_grapheme levenshtein lgamma like_escape list_aggr list_aggregate list_any_value
  list_append list_apply list_approx_count_distinct list_avg list_bit_and list_bit_or list_bit_xor list_bool_and
  list_bool_or list_cat list_concat list_contains list_cosine_distance list_cosine_similarity list_count list_distance
  list_distinct list_dot_product list_element list_entropy list_extract list_filter list_first list_grade_up list_has
  list_has_all list_has_any list_histogram list_indexof list_inner_product list_intersect list_kurtosis
  list_kurtosis_pop list_last list_mad list_max list_median list_min list_mode list_negative_dot_product
  list_negative_inner_product list_pack list_position list_prepend list_product list_reduce list_resize list_reverse
  list_reverse_sort list_select list_sem list_skewness list_slice list_sort list_stddev_pop list_stddev_samp
  list_string_agg list_sum list_transform list_unique list_value list_var_pop list_var_samp list_where list_zip ln log
  log10 log2 lower lpad ltrim make_date make_time make_timestamp make_timestamp_ms make_timestamp_ns make_timestamptz
  map map_concat map_contains map_contains_entry map_contains_value map_entries map_extract map_extract_value
  map_from_entries map_keys map_values md5 md5_number md5_number_lower md5_number_upper microsecond millennium
  millisecond minute mismatches mod month monthname multiply nanosecond nextafter nfc_normalize normalized_interval
  not_ilike_escape not_like_escape now nullif octet_length ord overlay parse_dirname parse_dirpath parse_filename
  parse_formatted_bytes parse_path path_join pg_size_pretty pg_typeof pi position pow power prefix printf quarter
  radians random range reduce regexp_escape regexp_extract regexp_extract_all regexp_full_match regexp_matches
  regexp_replace regexp_split_to_array regexp_split_to_table repeat replace reverse right right_grapheme round
  round_even roundbankers row row_to_json rpad rtrim second set_bit sha1 sha256 sign signbit sin sinh split split_part
  sqrt st_asbinary st_asgeojson st_astext st_aswkb st_aswkt st_crs st_geomfromgeojson st_geomfromwkb
  st_intersects_extent st_setcrs starts_with str_split str_split_regex strftime string_split string_split_regex
  string_to_array strip_accents strlen strpos strptime struct_concat struct_contains struct_extract struct_extract_at
  struct_has struct_indexof struct_insert struct_keys struct_pack struct_position struct_update struct_values substr
  substring substring_grapheme subtract suffix switch tan tanh time_bucket timezone timezone_hour timezone_minute
  to_base to_base64 to_binary to_centuries to_days to_decades to_hex to_hours to_json to_microseconds to_millennia
  to_milliseconds to_minutes to_months to_quarters to_seconds to_timestamp to_weeks to_years today
  transaction_timestamp translate trim trunc try_strptime typeof ucase unbin unhex unicode union_extract union_tag
  union_value unpivot_list upper url_decode url_encode uuid uuid_extract_timestamp uuid_extract_version uuidv4 uuidv7
  variant_array_length variant_contains variant_exists variant_extract variant_extract_string variant_group_array
  variant_keys variant_normalize variant_type variant_typeof version vertex_extract wavg week weekday weekofyear
  weighted_avg xor year yearweek | || ~ ~~ ~~* ~~~ unnest unlist coalesce ifnull
`);

/**
 * Functions of their arguments alone, or of the clock or a random source. Nothing here reads a file, a setting, a
 * variable, the engine's catalog or a column's statistics, or runs SQL held in a string.
 */
export const ALLOWED_FUNCTIONS: ReadonlySet<string> = new Set([
  ...AGGREGATE_FUNCTIONS,
  ...WINDOW_FUNCTIONS,
  ...SCALAR_FUNCTIONS,
]);

export const ALLOWED_TABLE_FUNCTIONS = names(
  "generate_series json_each json_tree pg_timezone_names range repeat unnest",
);

/** Only chooses the error message: a function that is not allowed is refused either way, as forbidden or as unknown. */
export const ENGINE_FUNCTION =
  /^(__|(icu_)?collate_|duckdb_|pg_|pragma_|read_|parquet_|sniff_|iceberg_|has_\w+_privilege|inet_|current_|json_(serialize|deserialize|execute|copy))|(_scan|_description|_comparable)$|^(stats|getenv|getvariable|glob|query|query_table|currval|nextval|setval|setseed|sleep_ms|write_log|txid_current|in_search_path|index_key|vector_type|get_block_size|format_type|format_pg_type|map_to_pg_oid|parse_duckdb_log_message|finalize|combine|combine_aggr|to_aggregate_state|constant_or_null|remap_struct|session_user|user|make_type|get_type|replace_type|variant_bytes_to_variant|variant_to_parquet_variant|variant_comparator|sum_no_overflow|hive_partition_component|invoke|which_secret)$/;

/** These give the time at which the query started. `current_date` and its like are parsed as column names. */
export const CLOCK_FUNCTIONS = names(`
  age ago current_date current_localtime current_localtimestamp current_time current_timestamp get_current_time
  get_current_timestamp localtime localtimestamp now today transaction_timestamp
`);

export const RANDOM_FUNCTIONS = names("gen_random_uuid random reservoir_quantile uuid uuidv4 uuidv7");
